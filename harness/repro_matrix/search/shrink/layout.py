"""Tidies what is left of a script: its comments, blank lines and brackets."""

import ast
import io
import re
import tokenize
from collections.abc import Collection, Iterator
from itertools import pairwise

from repro_matrix.search.shrink.expressions import editable
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import DEFINITIONS, IMPORTS
from repro_matrix.search.shrink.text import Edit

SHORT = 10
"""A script of this many lines is read at a glance. No line is spent that would make it longer."""
SPARE_SEMICOLON = re.compile(r";[ \t]*(?=\n)")
DECORATION = re.compile(r"#!|#.*coding[:=]|#.*([-=#*~_])\1{2}|#\s*(%%|In\[|$)")


def line_count(source: str) -> int:
    return source.count("\n") + (1 if source and not source.endswith("\n") else 0)


def _paragraphs(script: Script) -> Iterator[tuple[list[str], set[int]]]:
    """Each comment that stands above code, and the origins of the statements up to the next gap."""
    for statement in script.statements:
        if heading := script.heading(statement):
            block, origins = script.block_of(statement), script.origins(statement)
            last = statement
            for following in block[block.index(statement) + 1 :]:
                if following.lineno != (last.end_lineno or 0) + 1:
                    break
                origins, last = origins | script.origins(following), following
            yield heading, origins


def _without_spare_brackets(script: Script, original: Script) -> Script:
    """Drop those that an edit left around a simple expression."""
    for statement in reversed(script.statements):
        if script.text_of(statement).characters in original.source:
            continue
        for node in editable(script, statement):
            start, end = script.span(node)
            is_simple = not isinstance(node, ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp)
            if is_simple and script.source[start - 1 : start] + script.source[end] == "()":
                plainer = script.with_edits([Edit(start - 1, start), Edit(end, end + 1)])
                if plainer and ast.dump(plainer.tree) == ast.dump(script.tree):
                    return _without_spare_brackets(plainer, original)
    return script


def _laid_out(script: Script, comments: Collection[str], *, with_gaps: bool) -> Script:
    """Keep these lines of comment alone. A gap follows the imports, and lies around each definition."""
    edits = []
    starts = [0, *(found.end() for found in re.finditer("\n", script.source))]
    wanted = {script.extent(each)[0]: script.span(each)[0] for each in script.statements}
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(script.readable_source).readline))
    except (tokenize.TokenError, SyntaxError):
        return script
    for token in tokens:
        if token.type == tokenize.NL and token.line.strip()[:1] in ("", "#") and token.line.count("\n") == 1:
            start, end = starts[token.start[0] - 1], starts[token.start[0]]
            line = script.source[start:end].strip()
            is_heading = any(first < end <= last for first, last in wanted.items())
            if not line or (line.startswith("#") and not (is_heading and line in comments)):
                edits.append(Edit(start, end))
    for statement in script.statements:
        if spare := SPARE_SEMICOLON.match(script.source, script.span(statement)[1]):
            edits.append(Edit(*spare.span()))
    for earlier, later in pairwise(script.tree.body) if with_gaps else ():
        ends_imports = isinstance(earlier, IMPORTS) and not isinstance(later, IMPORTS)
        is_apart = isinstance(earlier, DEFINITIONS) or isinstance(later, DEFINITIONS)
        if (ends_imports or is_apart) and script.starts_its_line(later):
            position = script.source.index("\n", script.span(earlier)[1]) + 1
            edits.append(Edit(position, position, "\n"))
    return script.with_edits(edits) or script


def tidied(script: Script, original: Script, failing: Collection[int], room: int = SHORT) -> Script:
    """A comment stays if all the code below it does, or if it stands above the failure.

    Comments and gaps are given up where that fits the script into `room` lines.
    """
    left = {origin for statement in script.statements for origin in script.origins(statement)}
    true, vital = set(), set()
    for heading, origins in _paragraphs(original):
        lines = {line for line in heading if not DECORATION.match(line[:200])}
        if origins <= left:
            true |= lines
        if origins & set(failing):
            vital |= lines
    script = _without_spare_brackets(script, original)
    forms = [
        _laid_out(script, true | vital, with_gaps=True),
        _laid_out(script, vital, with_gaps=True),
        _laid_out(script, vital, with_gaps=False),
        _laid_out(script, (), with_gaps=False),
    ]
    return next((form for form in forms if line_count(form.source) <= room), forms[0])

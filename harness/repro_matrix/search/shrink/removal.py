"""Removes statements, each with its comments."""

import ast
import re
from collections.abc import Collection, Iterator

from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import DEFINITIONS, blocks
from repro_matrix.search.shrink.text import Edit

SEMICOLON = re.compile(r"[ \t]*;[ \t]*")


def _cut(script: Script, statement: ast.stmt) -> Edit:
    start, end = script.extent(statement)
    if following := SEMICOLON.match(script.source, end):
        return Edit(start, following.end())
    if script.starts_its_line(statement):
        return Edit(script.line_start(start), script.source.index("\n", end) + 1)
    return Edit(start, end)


def _emptied(script: Script, owner: ast.AST, block: list[ast.stmt]) -> Edit:
    """An `else` goes with its last statement. Any other block keeps a `pass`."""
    end = script.extent(block[-1])[1]
    if isinstance(owner, ast.Module):
        return Edit(0, len(script.source))
    if block is getattr(owner, "orelse", None):
        earlier = list(blocks(owner))
        start = script.extent(earlier[earlier.index(block) - 1][-1])[1]
        return Edit(script.source.index("\n", start) + 1, script.source.index("\n", end) + 1)
    return Edit(script.extent(block[0])[0], end, "pass")


def removals(script: Script, removed: Collection[ast.stmt]) -> Iterator[Edit]:
    owners: list[ast.AST] = [script.tree]
    for owner in owners:
        for block in blocks(owner):
            kept = [statement for statement in block if statement not in removed]
            owners += kept
            if not kept:
                yield _emptied(script, owner, block)
            else:
                yield from (_cut(script, statement) for statement in block if statement in removed)


def without(script: Script, removed: Collection[ast.stmt]) -> Script | None:
    return script.with_edits(removals(script, removed))


def without_unused(script: Script) -> Script:
    """Remove each assignment and definition whose names nothing reads, until none is left."""
    while True:
        read = {name for statement in script.statements for name in names.reads(statement)}
        unused = [
            statement
            for statement in script.statements
            if isinstance(statement, (ast.Assign, *DEFINITIONS))
            and not isinstance(script.parents[statement], ast.ClassDef)
            and not (names.stores(statement) or names.binds(statement) & read)
            and statement is not script.block_of(statement)[-1]  # which may be the one that fails
        ]
        smaller = without(script, unused) if unused else None
        if smaller is None:
            return script
        script = smaller

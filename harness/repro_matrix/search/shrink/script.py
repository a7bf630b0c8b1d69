"""A script as text and as a syntax tree. It is changed by editing the text, which keeps its formatting."""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from repro_matrix.search.shrink.syntax import DEFINITIONS, MASK, blocks, own_nodes, readable
from repro_matrix.search.shrink.text import NEW, Edit, Text, edited, joined

Node = ast.stmt | ast.expr | ast.keyword | ast.alias | ast.arg


class Script:
    """It never changes. Making one raises SyntaxError if the text cannot be parsed."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.source = text.characters
        self.readable_source, self.tree = readable(self.source)
        self._lines = self.readable_source.split("\n")
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.source))]

    @classmethod
    def read(cls, source: str) -> "Script":
        """Number its statements, so that each can be found again after any number of edits."""
        plain = cls(Text.new(source))
        origins = [NEW] * len(source)
        for number, statement in enumerate(plain.statements, 1):
            start, end = plain.span(statement)
            origins[start:end] = [number] * (end - start)
        return cls(Text(source, tuple(origins)))

    def with_edits(self, edits: Iterable[Edit]) -> "Script | None":
        """None if the result is not Python."""
        try:
            changed = Script(edited(self.text, edits))
        except SyntaxError:
            return None
        return changed if len(changed.masked) <= len(self.masked) else None

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """In the order that they are written. A statement comes before those that it holds."""
        found = [node for node in self.parents if isinstance(node, ast.stmt)]
        return sorted(found, key=lambda node: (node.lineno, node.col_offset))

    @cached_property
    def masked(self) -> set[ast.stmt]:
        """The statements that this Python cannot read. They can only be removed."""
        if self.readable_source == self.source:
            return set()
        found = (each for each in self.statements if not isinstance(each, DEFINITIONS))
        return {
            each
            for each in found
            if self.readable_source[self.span(each)[0]] != self.source[self.span(each)[0]]
            or any(isinstance(node, ast.Name) and node.id == MASK for node in own_nodes(each))
        }

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> Iterator[ast.stmt]:
        """The statements around a node, the innermost first."""
        while node in self.parents:
            node = self.parents[node]
            if isinstance(node, ast.stmt):
                yield node

    def scope(self, node: ast.AST) -> ast.AST:
        """The function, class or module whose body holds the node."""
        return next((each for each in self.ancestors(node) if isinstance(each, DEFINITIONS)), self.tree)

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        owner = next(self.ancestors(statement), self.tree)
        return next(block for block in blocks(owner) if statement in block)

    def _offset(self, line: int, column: int) -> int:
        """The tree counts a column in bytes."""
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode(errors="ignore"))

    def span(self, node: Node) -> tuple[int, int]:
        """Where a node starts and ends in the text. A definition starts at its first decorator."""
        assert node.end_lineno
        start = self._offset(node.lineno, node.col_offset)
        if decorators := getattr(node, "decorator_list", None):
            start = self.source.rindex("@", 0, self.span(decorators[0])[0])
        return start, self._offset(node.end_lineno, node.end_col_offset or 0)

    def text_of(self, node: Node) -> Text:
        return self.text[slice(*self.span(node))]

    def value_text(self, node: ast.expr) -> Text:
        """Its text, fit to stand outside the brackets that let it run over several lines."""
        text = self.text_of(node)
        is_open = isinstance(node, ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp | ast.Constant)
        return joined(["(", text, ")"]) if is_open and "\n" in text.characters else text

    def replacing(self, node: Node, text: Text | str) -> Edit:
        """Plain text counts as a part of the statement that it is put in."""
        start, end = self.span(node)
        return Edit(start, end, Text.new(text, self.text.origins[start]) if isinstance(text, str) else text)

    def line_start(self, offset: int) -> int:
        return self.source.rfind("\n", 0, offset) + 1

    def indent(self, statement: ast.stmt) -> str:
        line = self._lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def starts_its_line(self, statement: ast.stmt) -> bool:
        start = self.span(statement)[0]
        return not self.source[self.line_start(start) : start].strip()

    def extent(self, statement: ast.stmt) -> tuple[int, int]:
        """Its span, with the comments directly above it and the one at its end."""
        start, end = self.span(statement)
        line_end = self.source.find("\n", end)
        if self.source[end:line_end].lstrip().startswith("#"):
            end = line_end
        if self.starts_its_line(statement):
            block = self.block_of(statement)
            earlier = block[block.index(statement) - 1] if statement is not block[0] else None
            limit = self.span(earlier)[1] if earlier else 0
            while (line := self.line_start(start)) and (above := self.line_start(line - 1)) >= limit:
                if not self.source[above:line].lstrip().startswith("#"):
                    break
                start = self.source.index("#", above)
        return start, end

    def heading(self, statement: ast.stmt) -> list[str]:
        """The lines of the comment directly above it."""
        text = self.source[self.extent(statement)[0] : self.span(statement)[0]]
        return [line.strip() for line in text.split("\n") if line.strip()]

    def moved(self, block: Sequence[ast.stmt], indent: str, edits: Iterable[Edit] = ()) -> Text:
        """The text of these statements, with the edits made, for a place that has this indentation."""
        start, end = self.extent(block[0])[0], self.extent(block[-1])[1]
        inside = [edit for edit in edits if start <= edit.start and edit.end <= end]
        return edited(self.text, inside, start, end).reindented(self.indent(block[0]), indent)

    def origins(self, statement: ast.stmt) -> set[int]:
        """The statements of the original that it is made from. Those that it holds do not count."""
        start, end = self.span(statement)
        first = next(blocks(statement), None)
        if first:
            end = self.extent(first[0])[0]
        own = self.text[start:end]
        pairs = zip(own.characters, own.origins, strict=True)
        return {origin for character, origin in pairs if origin != NEW and not character.isspace()}

    def made_from(self, origins: Iterable[int]) -> list[ast.stmt]:
        wanted = set(origins)
        return [statement for statement in self.statements if self.origins(statement) & wanted]

    def at_line(self, line: int) -> list[ast.stmt]:
        """The innermost statements that the line is a part of. A line may hold several."""
        found = [each for each in self.statements if each.lineno <= line <= (each.end_lineno or 0)]
        found = found or [each for each in self.statements if each.lineno > line][:1]  # a decorator's
        outer = {above for each in found for above in self.ancestors(each) if above.lineno != line}
        return [each for each in found if each not in outer]

    @cached_property
    def size(self) -> tuple[int, int, int]:
        """Every accepted edit makes this less, so shrinking ends."""
        compound = sum(any(blocks(statement)) for statement in self.statements)
        real = sum(not isinstance(statement, ast.Pass) for statement in self.statements)
        return compound, real, sum(1 for _ in ast.walk(self.tree))

    @cached_property
    def undefined(self) -> set[str]:
        """The global names that it reads and never binds. A candidate that adds to them is not run."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tables = [symtable.symtable(self.readable_source, "script", "exec")]
        except SyntaxError:
            return {MASK}
        read, bound = set(), set(dir(builtins))
        for table in tables:
            tables += table.get_children()
            for symbol in table.get_symbols():
                if table is tables[0] or symbol.is_global():
                    if symbol.is_assigned() or symbol.is_imported():
                        bound.add(symbol.get_name())
                    if symbol.is_referenced():
                        read.add(symbol.get_name())
        return read - bound

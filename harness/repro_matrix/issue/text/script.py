"""Chooses and joins a report's snippets into the script that its failure came from."""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from repro_matrix.issue.text.customary import CUSTOMARY, imports_for
from repro_matrix.issue.text.labels import Role, role_of, version_in
from repro_matrix.issue.text.snippets import Snippet
from repro_matrix.issue.text.syntax import ECHO, parse, statements, without_echo
from repro_matrix.issue.text.tracebacks import Frame

WARNINGS_RAISE = 'import warnings; warnings.simplefilter("error")'
PREDEFINED = {*dir(builtins), "__file__"}
MAX_SNIPPETS = 200


@dataclass(frozen=True)
class _Names:
    """The names that some code binds and uses, whatever the scope."""

    bound: set[str] = field(default_factory=lambda: set(PREDEFINED))
    used: dict[str, None] = field(default_factory=dict)

    def __or__(self, other: "_Names") -> "_Names":
        return _Names(self.bound | other.bound, self.used | other.used)

    @property
    def undefined(self) -> list[str]:
        return [] if "*" in self.bound else [name for name in self.used if name not in self.bound]


@dataclass(frozen=True)
class Script:
    code: str
    evidence: str
    added: Sequence[str] = ()
    """The lines that were put at its top."""
    cut_at: str = ""
    """A line that was left out, because it does not parse."""
    is_reporters: bool = True
    name: str = "repro.py"
    """Its file in the case."""
    notebook: str = ""
    """For a notebook that is given in place of a script: its cells and their stored outputs, as Markdown."""
    snippets: Sequence[Snippet] = field(default=(), compare=False, repr=False)
    """Those that it was joined from."""

    def with_code(self, code: str, raises_warnings: bool = False) -> "Script":
        """With the customary imports that this code lacks."""
        added = imports_for(Script(code, "").undefined, code) + [WARNINGS_RAISE] * raises_warnings
        future = "".join(re.findall(r"(?m)^from __future__ .*\n", code)) if added else ""
        code = future + "".join(f"{line}\n" for line in added) + code.replace(future, "", 1)
        return replace(self, code=code, added=[*self.added, *added])

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        tree = parse(self.code)
        return list(ast.walk(tree)) if isinstance(tree, ast.Module) else []

    @cached_property
    def imports(self) -> list[str]:
        """Dotted, down to the name that is taken from the module."""
        if not self._nodes:  # newer syntax than ours
            return re.findall(r"(?m)^[ \t]*(?:from|import) +([A-Za-z_][\w.]*)", self.code)
        return [
            f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            for node in self._nodes
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level)
            for alias in node.names
        ]

    @cached_property
    def names(self) -> _Names:
        found = _Names()
        for node in self._nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                found.used[node.id] = None
            elif isinstance(node, ast.alias):
                found.bound.add(node.asname or node.name.partition(".")[0])
            else:
                found.bound.update(filter(None, (getattr(node, key, None) for key in ("id", "arg", "name"))))
        return found

    @property
    def undefined(self) -> list[str]:
        return self.names.undefined

    @property
    def is_whole(self) -> bool:
        """Whether it does something by itself, as an excerpt of a project's source does not."""
        definitions = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        body = statements(self.code)
        is_relative = any(isinstance(node, ast.ImportFrom) and node.level for node in body)
        only_imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in body)
        acts = (
            only_imports or "def test" in self.code or not all(isinstance(node, definitions) for node in body)
        )
        return acts and not is_relative and not self.undefined

    @property
    def assertions(self) -> list[str]:
        return re.findall(r"(?m)^[ \t]*((?:assert\b|[\w.]{0,80}\bassert_?\w*\().*)", self.code)

    @property
    def is_random(self) -> bool:
        return (
            re.search(r"rand|sample|shuffle|normal|uniform|\bnow\(|\btime\(|empty\(", self.code) is not None
        )

    @property
    def awaits_at_top_level(self) -> bool:
        """As a notebook allows."""
        functions = (node for node in self._nodes if isinstance(node, ast.AsyncFunctionDef))
        inside = {id(node) for function in functions for node in ast.walk(function)}
        awaiting = ast.Await | ast.AsyncWith | ast.AsyncFor
        return any(isinstance(node, awaiting) and id(node) not in inside for node in self._nodes)

    def lines_of(self, frames: Sequence[Frame]) -> set[int]:
        """The statement that the innermost of these frames was in. Pythons differ on which line they name."""
        numbers: dict[str, set[int]] = {}
        for number, line in enumerate(self.code.split("\n"), 1):
            numbers.setdefault(_squeezed(line), set()).add(number)
        simple = [n for n in self._nodes if isinstance(n, ast.stmt) and not hasattr(n, "body")]
        spans = [range(node.lineno, (node.end_lineno or 0) + 1) for node in simple]
        for frame in own_frames(frames)[::-1]:
            if hits := numbers.get(_squeezed(frame.source)):
                return hits.union(*(span for span in spans if not hits.isdisjoint(span)))
        return set()

    @property
    def only_lists_versions(self) -> bool:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        asks = re.search(r"__version__|show_(versions|config|runtime)|version\.|environment_info", self.code)
        return bool(asks) and all(re.search("print|show_", ast.unparse(call.func)) for call in calls)

    def lacks(self, frames: Sequence[Frame]) -> list[Frame]:
        """The frames whose lines are not in it."""
        own = {_squeezed(line) for line in self.code.splitlines()}
        return [frame for frame in frames if not frame.source or _squeezed(frame.source) not in own]

    def holds(self, frames: Sequence[Frame]) -> int:
        """How many of these frames' lines are in it."""
        return len(frames) - len(self.lacks(frames))


def _squeezed(line: str) -> str:
    return "".join(without_echo(line).split())


def _repeats(snippet: Snippet, group: Sequence[Snippet]) -> bool:
    """Whether it only shows the same code again, as under another version. A session may repeat a call."""
    is_compared = role_of(snippet.label) in (Role.WANTED, Role.HEALTHY) or version_in(snippet.label)
    if snippet.form == group[-1].form == "prompts" and not is_compared:
        return False
    earlier = {_squeezed(line) for each in group for line in each.code.splitlines()}
    return all(_squeezed(line) in earlier for line in snippet.code.splitlines() if line[:1] not in "#")


def own_frames(frames: Sequence[Frame]) -> list[Frame]:
    return [f for f in frames if f.source and not f.installed and "/lib/python" not in f.path]


def _joined(snippets: Sequence[Snippet], frames: Sequence[Frame]) -> Iterator[list[Snippet]]:
    """A snippet goes on from the one before, unless it stands alone or that one already fails."""
    group: list[Snippet] = []
    names, missing, only_imports = _Names(), list(frames), True  # of the group so far
    for snippet in snippets:
        script = Script(snippet.code, "")
        if group and _repeats(snippet, group):
            continue
        alone = bool(script.imports) and set(script.undefined) <= {ECHO} and not only_imports
        at_prompt = bool(group) and group[-1].form == snippet.form == "prompts"
        complete = bool(frames) and not missing and not at_prompt
        is_output = not at_prompt and bool(set((names | script.names).undefined) - {*CUSTOMARY})
        if group and (alone or complete or snippet.is_remedy or group[-1].by_reporter != snippet.by_reporter):
            yield group
            group, names, missing, only_imports = [], _Names(), list(frames), True
        elif (
            group
            and is_output
            and set(names.undefined) <= {*CUSTOMARY}
            and not script.holds(frames)
            and not script.imports
        ):
            continue
        group.append(snippet)
        names |= script.names
        missing = script.lacks(missing)
        only_imports &= all(re.match(r"import |from |#|$", line) for line in script.code.splitlines())
    yield from [group] * bool(group)


def completed(group: Sequence[Snippet], warns: bool) -> Script:
    """The snippets as one script that runs by itself."""
    code = "".join(snippet.code for snippet in group)
    if Script(code, "").awaits_at_top_level:
        code = f"async def main():\n{textwrap.indent(code, '    ')}asyncio.run(main())\n"
    forms = ", ".join(dict.fromkeys(snippet.form for snippet in group))
    cut_at = next((snippet.cut_at for snippet in group if snippet.cut_at), "")
    return Script(code, forms, cut_at=cut_at, snippets=group).with_code(code, warns)


def choose_script(snippets: Sequence[Snippet], frames: Sequence[Frame], warns: bool) -> Script | None:
    """None if there are only fragments. `frames` are the reported failure's; `warns` if that is a warning."""
    own = own_frames(frames)
    useful = [s for s in snippets[:MAX_SNIPPETS] if not Script(s.code, "").only_lists_versions]
    useful = [snippet for order, snippet in enumerate(useful) if not (order and snippet.is_called_output)]
    ranked = []
    for order, group in enumerate(_joined(useful, own)):
        script, bare = completed(group, warns), Script("".join(snippet.code for snippet in group), "")
        if bare.imports or (not script.undefined and (set(bare.undefined) - {ECHO} or script.holds(own))):
            works = all(role_of(snippet.label) is Role.HEALTHY for snippet in group)
            rank = (not group[0].by_reporter, -script.holds(own), bool(script.undefined), works, order)
            ranked.append((rank, script))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None

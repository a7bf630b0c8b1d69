"""Chooses and joins a report's snippets into the script that its failure came from."""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from repro_matrix.issue.text.snippets import Snippet, parse
from repro_matrix.issue.text.tracebacks import Frame

CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "tf": "import tensorflow as tf",
    "jnp": "import jax.numpy as jnp",
    "plt": "import matplotlib.pyplot as plt",
    "nn": "from torch import nn",
    "display": "display = print",
    "F": "import torch.nn.functional as F",
    **{name: f"import {name}" for name in ("numpy", "pandas", "torch", "jax", "paddle", "os", "sys", "math")},
}
"""What people leave out of an example."""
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
            numbers.setdefault("".join(line.split()), set()).add(number)
        simple = [n for n in self._nodes if isinstance(n, ast.stmt) and not hasattr(n, "body")]
        spans = [range(node.lineno, (node.end_lineno or 0) + 1) for node in simple]
        for frame in own_frames(frames)[::-1]:
            if hits := numbers.get("".join(frame.source.split())):
                return hits.union(*(span for span in spans if not hits.isdisjoint(span)))
        return set()

    @property
    def only_lists_versions(self) -> bool:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        asks = re.search(r"__version__|show_(versions|config|runtime)|version\.|environment_info", self.code)
        return bool(asks) and all(re.search("print|show_", ast.unparse(call.func)) for call in calls)

    def lacks(self, frames: Sequence[Frame]) -> list[Frame]:
        """The frames whose lines are not in it."""
        own = {"".join(line.split()) for line in self.code.splitlines()}
        return [frame for frame in frames if not frame.source or "".join(frame.source.split()) not in own]

    def holds(self, frames: Sequence[Frame]) -> int:
        """How many of these frames' lines are in it."""
        return len(frames) - len(self.lacks(frames))


def own_frames(frames: Sequence[Frame]) -> list[Frame]:
    return [f for f in frames if f.source and not f.installed and "/lib/python" not in f.path]


def _joined(snippets: Sequence[Snippet], frames: Sequence[Frame]) -> Iterator[list[Snippet]]:
    """A snippet goes on from the one before, unless it stands alone or that one already fails."""
    group: list[Snippet] = []
    names, missing, only_imports = _Names(), list(frames), True  # of the group so far
    for snippet in snippets:
        script = Script(snippet.code, "")
        alone = bool(script.imports) and not script.undefined and not only_imports
        at_prompt = bool(group) and group[-1].form == snippet.form == "prompts"
        complete = bool(frames) and not missing and not at_prompt
        is_output = not at_prompt and bool(set((names | script.names).undefined) - {*CUSTOMARY})
        if group and (alone or complete or snippet.is_remedy or group[-1].by_reporter != snippet.by_reporter):
            yield group
            group, names, missing, only_imports = [], _Names(), list(frames), True
        elif group and is_output and not names.undefined and not script.holds(frames) and not script.imports:
            continue
        group.append(snippet)
        names |= script.names
        missing = script.lacks(missing)
        only_imports &= all(re.match(r"import |from |#|$", line) for line in script.code.splitlines())
    yield from [group] * bool(group)


def _completed(group: Sequence[Snippet], warns: bool) -> Script:
    bare = Script("".join(snippet.code for snippet in group), "")
    added = [CUSTOMARY[name] for name in bare.undefined if name in CUSTOMARY] + [WARNINGS_RAISE] * warns
    code = bare.code
    if bare.awaits_at_top_level:
        added.append("import asyncio")
        code = f"async def main():\n{textwrap.indent(code, '    ')}asyncio.run(main())\n"
    future = "".join(re.findall(r"(?m)^from __future__ .*\n", code)) if added else ""
    code = future + "".join(f"{line}\n" for line in added) + code.replace(future, "", 1)
    forms = ", ".join(dict.fromkeys(snippet.form for snippet in group))
    return Script(code, forms, added, next((snippet.cut_at for snippet in group if snippet.cut_at), ""))


def choose_script(snippets: Sequence[Snippet], frames: Sequence[Frame], warns: bool) -> Script | None:
    """None if there are only fragments. `frames` are the reported failure's; `warns` if that is a warning."""
    own = own_frames(frames)
    useful = [s for s in snippets[:MAX_SNIPPETS] if not Script(s.code, "").only_lists_versions]
    ranked = []
    for order, group in enumerate(_joined(useful, own)):
        script, bare = _completed(group, warns), Script("".join(snippet.code for snippet in group), "")
        if bare.imports or (not script.undefined and (bare.undefined or script.holds(own))):
            rank = (not group[0].by_reporter, -script.holds(own), bool(script.undefined), order)
            ranked.append((rank, script))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None

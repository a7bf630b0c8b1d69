"""Chooses and joins a report's snippets into the script that its failure came from."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from repro_matrix.intake.snippets import Snippet, parse
from repro_matrix.intake.tracebacks import Frame

CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "tf": "import tensorflow as tf",
    "jnp": "import jax.numpy as jnp",
    "plt": "import matplotlib.pyplot as plt",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    **{name: f"import {name}" for name in ("numpy", "pandas", "torch", "jax", "paddle", "os", "sys", "math")},
}
"""What people leave out of an example."""
PREDEFINED = {*dir(builtins), "__file__"}
MAX_SNIPPETS = 200


@dataclass(frozen=True)
class Script:
    code: str
    evidence: str
    added: Sequence[str] = ()
    """The imports that were put at its top."""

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
    def undefined(self) -> list[str]:
        """Names that are bound nowhere in it, whatever the scope."""
        bound, used = set(PREDEFINED), []
        for node in self._nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                used.append(node.id)
            elif isinstance(node, ast.alias):
                bound.add(node.asname or node.name.partition(".")[0])
            else:
                bound.update(filter(None, (getattr(node, key, None) for key in ("id", "arg", "name"))))
        return [] if "*" in bound else [name for name in dict.fromkeys(used) if name not in bound]

    @property
    def asserts(self) -> bool:
        return re.search(r"(?m)^[ \t]*(assert\b|[\w.]{0,80}\bassert_?\w*\()", self.code) is not None

    @property
    def only_lists_versions(self) -> bool:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        asks = re.search(r"__version__|show_(versions|config|runtime)|version\.|environment_info", self.code)
        return bool(asks) and all(re.search("print|show_", ast.unparse(call.func)) for call in calls)

    def holds(self, frames: Sequence[Frame]) -> int:
        """How many of these frames' lines are in it."""
        own = {"".join(line.split()) for line in self.code.splitlines()}
        return sum("".join(frame.source.split()) in own for frame in frames if frame.source)


def _joined(snippets: Sequence[Snippet], frames: Sequence[Frame]) -> Iterator[list[Snippet]]:
    """A snippet goes on from the one before, unless it stands alone or that one already fails."""
    group: list[Snippet] = []
    for snippet in snippets:
        script, so_far = Script(snippet.code, ""), Script("".join(s.code for s in group), "")
        only_imports = all(re.match(r"import |from |#|$", line) for line in so_far.code.splitlines())
        alone = bool(script.imports) and not script.undefined and not only_imports
        at_prompt = bool(group) and group[-1].form == snippet.form == "prompts"
        complete = so_far.holds(frames) == len(frames) > 0 and not at_prompt
        is_output = not at_prompt and bool(
            set(Script(so_far.code + snippet.code, "").undefined) - {*CUSTOMARY}
        )
        if group and (alone or complete or group[-1].by_reporter != snippet.by_reporter):
            yield group
            group = []
        elif group and is_output and not so_far.undefined and not script.holds(frames) and not script.imports:
            continue
        group.append(snippet)
    yield from [group] * bool(group)


def _completed(group: Sequence[Snippet]) -> Script:
    code = "".join(snippet.code for snippet in group)
    added = [CUSTOMARY[name] for name in Script(code, "").undefined if name in CUSTOMARY]
    forms = ", ".join(dict.fromkeys(snippet.form for snippet in group))
    return Script("".join(f"{line}\n" for line in added) + code, forms, added)


def choose_script(snippets: Sequence[Snippet], frames: Sequence[Frame]) -> Script | None:
    """`frames` are those of the reported failure. None if there are only fragments."""
    own = [
        frame for frame in frames if frame.source and not frame.installed and "/lib/python" not in frame.path
    ]
    useful = [s for s in snippets[:MAX_SNIPPETS] if not Script(s.code, "").only_lists_versions]
    ranked = []
    for order, group in enumerate(_joined(useful, own)):
        script = _completed(group)
        imports_itself = len(script.imports) > len(script.added)
        if imports_itself or (not script.undefined and (script.added or script.holds(own))):
            rank = (not group[0].by_reporter, -script.holds(own), bool(script.undefined), order)
            ranked.append((rank, script))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None

"""The test environments of a tox configuration. tox itself is optional, so this reads the files."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from repro_matrix.projects.declared import read_ini, well_formed
from repro_matrix.projects.listing import Listing, from_lines
from repro_matrix.spec.checkout import read_toml
from repro_matrix.spec.limits import MAX_DEPTH, OverLimitError
from repro_matrix.spec.requirements import MAX_LINES

MAX_ENVIRONMENTS = 10_000
CPYTHON = re.compile(r"(?:py|python|cpython)3\.?(\d+)|3\.(\d+)")
OTHER_PYTHON = re.compile(r"pypy.*|graalpy.*|jython.*|py2[\d.]*|py3\.?\d+t")
CHORE = re.compile(r"lint|style|doc|typ|mypy|flake|format|fmt|fix|check|isort|black|ruff|pre.?commit|pep8")
Sections = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class ToxEnv:
    factors: tuple[str, ...]
    """All but its Python."""
    minor: int | None
    listing: Listing


def _choices(inside: str) -> Iterator[str]:
    for choice in (part.strip() for part in inside.split(",")):
        span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", choice)
        yield from map(str, range(int(span[1]), int(span[2]) + 1)) if span else [choice]


@lru_cache(maxsize=MAX_LINES)
def _expand(text: str) -> tuple[str, ...]:
    """`py3{10-11}-{a,b}, lint` is five names."""
    names: list[str] = []
    for entry in re.findall(r"(?:\{[^{}]*\}|[^,\n{}])+", re.sub(r"#.*|[\"']", "", text)):
        parts = re.split(r"\{([^{}]*)\}", entry.strip())
        options = [list(_choices(part)) if i % 2 else [part] for i, part in enumerate(parts)]
        if len(names) + math.prod(map(len, options)) > MAX_ENVIRONMENTS:
            raise OverLimitError(f"lists over {MAX_ENVIRONMENTS:,} environments. Shorten the list.")
        names += filter(None, map("".join, itertools.product(*options)))
    return tuple(names)


def _holds(condition: str, factors: set[str]) -> bool:
    groups = (group.split("-") for group in _expand(condition))
    return any(all((f.lstrip("!") in factors) != f.startswith("!") for f in group) for group in groups)


def _lines(sections: Sections, text: str, name: str) -> Iterator[str]:
    """Those that hold for this environment, with references to other sections filled in."""
    factors = {*name.split("-"), "linux"}
    pending = [(line, 0) for line in reversed(text.splitlines())]
    count = len(pending)
    while pending:
        line, depth = pending.pop()
        if count > MAX_LINES or depth > MAX_DEPTH:
            passed = f"{MAX_LINES:,} lines" if count > MAX_LINES else f"{MAX_DEPTH} levels"
            raise OverLimitError(f"a setting of '{name}' refers to over {passed}. Write it out.")
        if conditional := re.fullmatch(r"([\w.!{}, -]+):(?:\s+(.*))?", line.strip()):
            if not _holds(conditional[1], factors):
                continue
            line = conditional[2] or ""
        if reference := re.fullmatch(r"\{\[(.+)\](\w+)\}", line.strip()):
            referred = sections.get(reference[1], {}).get(reference[2], "").splitlines()
            pending += [(each, depth + 1) for each in reversed(referred)]
            count += len(referred)
        else:
            yield re.sub(r"\{(toxinidir|tox_root)\}", ".", line).replace("{/}", "/")


def _environment(sections: Sections, name: str, path: Path) -> ToxEnv | None:
    own = [v for k, v in sections.items() if k.startswith("testenv:") and name in _expand(k[8:])]
    settings = {key: text for each in (sections.get("testenv", {}), *own) for key, text in each.items()}

    def lines(key: str) -> list[str]:
        return list(_lines(sections, settings.get(key, ""), name))

    factors = name.split("-")
    pythons = [found for factor in factors if (found := CPYTHON.fullmatch(factor))]
    runs_tests = re.search(r"py\.?test|unittest|runtests", " ".join(lines("commands")))
    is_chore = not runs_tests and (any("commands" in each for each in own) or any(map(CHORE.match, factors)))
    if is_chore or any(map(OTHER_PYTHON.fullmatch, factors)):
        return None
    extras = re.findall(r"[\w.-]+", " ".join([*lines("extras"), *lines("dependency_groups")]))
    return ToxEnv(
        tuple(factor for factor in factors if not CPYTHON.fullmatch(factor) and factor not in ("py", "py3")),
        int(pythons[0][1] or pythons[0][2]) if pythons else None,
        from_lines(lines("deps"), path, f"{path}: deps") + Listing(extras=extras),
    )


def _as_ini(table: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """The native TOML form. An entry that is a table becomes a line that is reported as unusable."""

    def text(value: Any) -> str:
        if isinstance(value, dict) and "product" in value:
            return "-".join("{" + ",".join(map(str, group)) + "}" for group in value["product"])
        if isinstance(value, dict):
            return "{}"
        return "\n".join(map(text, value)) if isinstance(value, list) else str(value)

    tables = {"tox": table, "testenv": table.get("env_run_base", {})}
    tables |= {f"testenv:{name}": own for name, own in table.get("env", {}).items()}
    return {name: {key: text(value) for key, value in own.items()} for name, own in tables.items()}


def _sections(path: Path) -> Sections:
    if path.suffix == ".toml":
        table = read_toml(path)
        table = table.get("tool", {}).get("tox", {}) if path.name == "pyproject.toml" else table
        legacy = table.get("legacy_tox_ini")
        return read_ini(path, legacy) if legacy else _as_ini(table) if table else {}
    sections = read_ini(path)
    return sections if {"tox", "tox:tox", "testenv"} & set(sections) else {}


def _implied(sections: Sections) -> str:
    """With no list, the environments are those that conditions and sections name."""
    conditions = re.findall(r"(?m)^([\w.{},-]+):\s", sections.get("testenv", {}).get("deps", ""))
    return ",".join([*conditions, *(name[8:] for name in sections if name.startswith("testenv:")), "py"])


def read_tox(folder: Path) -> tuple[str, list[ToxEnv]] | None:
    """The name of the file that tox would use, and the environments in it that run tests on CPython 3."""
    for path in (folder / name for name in ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")):
        with well_formed(path):
            if not (sections := _sections(path)):
                continue
            core = sections.get("tox") or sections.get("tox:tox", {})
            names = _expand(core.get("env_list") or core.get("envlist") or _implied(sections))
            return path.name, [env for name in names if (env := _environment(sections, name, path))]
    return None

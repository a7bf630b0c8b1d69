"""Poetry's own tables, as standard requirements."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.utils import canonicalize_name

Table = Mapping[str, Any]


def _clause(sign: str, version: str) -> str:
    numbers = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    if sign not in ("^", "~"):
        return f"{'==' if sign in ('', '=') else sign}{version}"
    first_nonzero = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
    moving = first_nonzero if sign == "^" else min(1, len(numbers) - 1)
    return f">={version},<{'.'.join(map(str, [*numbers[:moving], numbers[moving] + 1]))}"


def _clauses(constraint: str) -> list[str]:
    """A specifier cannot say `or`, so of several alternatives the last is taken."""
    found = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!]*)", constraint.split("|")[-1])
    return [clause for sign, version in found for clause in _clause(sign, version).split(",")]


def _line(name: str, entry: Any) -> str:
    entry = entry[-1] if entry and isinstance(entry, list) else entry
    entry = {"version": entry} if isinstance(entry, str) else entry
    if {"git", "path", "url"} & set(entry):
        return f"{name} @ elsewhere"
    pythons = [
        re.sub(r"([<>=!~]+)(.*)", r"python_version \1 '\2'", c) for c in _clauses(entry.get("python", ""))
    ]
    marker = " and ".join(f"({each})" for each in [*pythons, entry.get("markers")] if each)
    wanted = f"{name}[{','.join(entry.get('extras', []))}]{','.join(_clauses(entry.get('version', '')))}"
    return f"{wanted}; {marker}" if marker else wanted


def python(poetry: Table) -> str:
    return ",".join(_clauses(poetry.get("dependencies", {}).get("python", "")))


def required(poetry: Table) -> list[str]:
    return [
        _line(name, entry)
        for name, entry in poetry.get("dependencies", {}).items()
        if name != "python" and not (isinstance(entry, dict) and entry.get("optional"))
    ]


def extras(poetry: Table) -> dict[str, list[str]]:
    entries = poetry.get("dependencies", {})
    return {
        extra: [_line(name, entries.get(name, "*")) for name in names]
        for extra, names in poetry.get("extras", {}).items()
    }


def groups(poetry: Table) -> dict[str, list[str]]:
    tables = {"dev": {"dependencies": poetry.get("dev-dependencies", {})}} | poetry.get("group", {})
    return {canonicalize_name(name): lines for name, table in tables.items() if (lines := required(table))}

"""Poetry's own tables, as standard requirements."""

from collections.abc import Mapping
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

Table = Mapping[str, Any]


def _line(name: str, entry: Any) -> str:
    from poetry.core.factory import Factory

    entry = entry[-1] if entry and isinstance(entry, list) else entry
    entry = {"version": entry} if isinstance(entry, str) else entry
    if {"git", "path", "url"} & set(entry):
        return f"{name} @ elsewhere"
    # A specifier cannot say `or`, so of several alternatives the last is taken.
    version = entry.get("version", "*").split("|")[-1].strip() or "*"
    return Factory.create_dependency(name, {**entry, "version": version}).to_pep_508()


def python(poetry: Table) -> str:
    typed = poetry.get("dependencies", {}).get("python", "*")
    return str(Requirement(_line("python", typed)).specifier)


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
    """The older `dev-dependencies` are part of the group `dev`."""
    found: dict[str, list[str]] = {"dev": required({"dependencies": poetry.get("dev-dependencies", {})})}
    for name, table in poetry.get("group", {}).items():
        found.setdefault(canonicalize_name(name), []).extend(required(table))
    return {name: lines for name, lines in found.items() if lines}

"""The standard tables of pyproject.toml, for `repro init` and for locking alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError


@dataclass(frozen=True)
class Metadata:
    name: str
    python: str
    """A specifier."""
    requires: Sequence[str]
    """A line here may hold a marker that names an extra."""
    extras: Mapping[str, Sequence[str]]
    is_complete: bool = True
    """False where only a build can tell what it requires."""


def _table(place: str, parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    found = parent.get(key, {})
    if not isinstance(found, dict):
        raise ConfigError(f"{place}: holds a value of the wrong kind under '{key}'. Make it a table.")
    return {canonicalize_name(name): value for name, value in found.items()}


def _listed(place: str, key: str, value: object) -> list[str]:
    if not isinstance(value, list):
        raise ConfigError(f"{place}: '{key}' is not a list. Put it in [ ].")
    return list(map(str, value))


def python_range(text: str, place: str) -> str:
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:
        raise ConfigError(f"{place}: '{text}' is not a range of Pythons. Write it as >=3.9.") from None


def declared_metadata(pyproject: Mapping[str, Any], place: str) -> Metadata:
    """Read the [project] table."""
    table = _table(place, pyproject, "project")
    dynamic, requires = (_listed(place, key, table.get(key, [])) for key in ("dynamic", "dependencies"))
    extras = {
        name: _listed(place, name, lines)
        for name, lines in _table(place, table, "optional-dependencies").items()
    }
    is_complete = "name" in table and not {"dependencies", "optional-dependencies", "requires-python"} & {
        *dynamic
    }
    python = python_range(str(table.get("requires-python", "")), place)
    return Metadata(str(table.get("name", "")), python, requires, extras, is_complete)


def group_names(pyproject: Mapping[str, Any], place: str) -> list[str]:
    return list(_table(place, pyproject, "dependency-groups"))


def dependency_group(pyproject: Mapping[str, Any], name: str, place: str) -> Sequence[str]:
    """The requirements of one dependency group, with those of the groups that it includes."""
    try:
        return resolve_dependency_groups(_table(place, pyproject, "dependency-groups"), name)
    except ExceptionGroup as errors:
        said = str(errors.exceptions[0]).splitlines()[0]
        raise ConfigError(
            f"{place}: the dependency group '{name}' is not valid: {said}. Correct it."
        ) from None

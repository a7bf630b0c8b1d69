"""The standard tables of pyproject.toml, for `repro init` and for locking alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packaging.dependency_groups import DependencyGroupInclude, DependencyGroupResolver
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.spec.limits import MAX_DEPTH, OverLimitError, within_limits
from repro_matrix.spec.requirements import MAX_LINES

DECIDING = {"dependencies", "optional-dependencies", "requires-python"}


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
    is_complete = "name" in table and DECIDING.isdisjoint(dynamic)
    python = python_range(str(table.get("requires-python", "")), place)
    return Metadata(str(table.get("name", "")), python, requires, extras, is_complete)


def group_names(pyproject: Mapping[str, Any], place: str) -> list[str]:
    return list(_table(place, pyproject, "dependency-groups"))


def _check_size(resolver: DependencyGroupResolver, name: str) -> None:
    """Count a group's entries before they are gathered: each level of includes can double them."""
    pending: list[tuple[str, ...]] = [(name,)]
    count = 0
    for chain in pending:
        for entry in resolver.lookup(chain[-1]):
            count += 1
            if count > MAX_LINES or len(chain) > MAX_DEPTH + 1:
                passed = (
                    f"{MAX_LINES:,} requirements" if count > MAX_LINES else f"{MAX_DEPTH} levels of groups"
                )
                raise OverLimitError(f"the dependency group '{name}' includes over {passed}. Include fewer.")
            if isinstance(entry, DependencyGroupInclude):
                included = canonicalize_name(entry.include_group)
                if included not in chain:  # resolving explains a cycle
                    pending.append((*chain, included))


def dependency_groups(pyproject: Mapping[str, Any], names: Iterable[str], place: str) -> dict[str, list[str]]:
    """The requirements of each of these dependency groups, with those of the groups that it includes."""
    table = _table(place, pyproject, "dependency-groups")
    resolver, groups = DependencyGroupResolver(table), {}
    with within_limits(place):
        for name in names:
            try:
                _check_size(resolver, name)
                groups[name] = list(map(str, resolver.resolve(name)))
            except ExceptionGroup as errors:
                said = str(errors.exceptions[0]).splitlines()[0]
                raise ConfigError(
                    f"{place}: the dependency group '{name}' is not valid: {said}. Correct it."
                ) from None
    return groups

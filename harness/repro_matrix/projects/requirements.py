"""What the user's project requires, and whether a cell's pins allow that. A pin never gives way."""

import email
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.frameworks import family_of
from repro_matrix.packages.lockfile import ProjectLock
from repro_matrix.packages.project import site_of
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.request import satisfies

DECIDING = {"dependencies", "optional-dependencies", "requires-python"}


@dataclass(frozen=True)
class Needs:
    name: str
    python: str
    """A specifier."""
    requires: Sequence[str]
    """Those that apply to one Python and to the chosen extras."""

    @property
    def locked(self) -> ProjectLock:
        return ProjectLock(name=self.name, requires=[*self.requires])


@dataclass(frozen=True)
class _Metadata:
    name: str
    python: str
    always: Sequence[Any]
    """A line here may hold a marker that names an extra."""
    extras: Mapping[str, Sequence[Any]]


def _table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    found = parent.get(key)
    return (
        {canonicalize_name(name): value for name, value in found.items()} if isinstance(found, dict) else {}
    )


def _listed(project: Checkout, key: str, value: object) -> Sequence[Any]:
    if not isinstance(value, list):
        raise ConfigError(f"{project.place}: in its pyproject.toml, '{key}' is not a list. Put it in [ ].")
    return value


def _lists(project: Checkout, parent: Mapping[str, Any], key: str) -> dict[str, Sequence[Any]]:
    return {name: _listed(project, name, value) for name, value in _table(parent, key).items()}


def _declared(project: Checkout) -> _Metadata | None:
    """None where only a build can tell."""
    table = _table(project.pyproject, "project")
    dynamic, always = (_listed(project, key, table.get(key, [])) for key in ("dynamic", "dependencies"))
    if "name" not in table or DECIDING & set(map(str, dynamic)):
        return None
    python = str(table.get("requires-python", ""))
    return _Metadata(str(table["name"]), python, always, _lists(project, table, "optional-dependencies"))


def _built(folder: Path) -> _Metadata:
    fields = email.message_from_bytes(next(site_of(folder).glob("*.dist-info/METADATA")).read_bytes())
    extras: dict[str, Sequence[str]] = {
        canonicalize_name(n): () for n in fields.get_all("Provides-Extra", [])
    }
    return _Metadata(
        fields["Name"], fields.get("Requires-Python", ""), fields.get_all("Requires-Dist", []), extras
    )


def declared_python(project: Checkout) -> str:
    """The Pythons that it allows, as far as that is known without building it."""
    return _specifier(project, str(_table(project.pyproject, "project").get("requires-python", "")))


def _specifier(project: Checkout, text: str) -> str:
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:
        raise ConfigError(
            f"{project.place}: its requires-python, '{text}', is not valid. Correct it."
        ) from None


def needs_of(project: Checkout, markers: Mapping[str, str], build: Callable[[], Path]) -> Needs:
    metadata = _declared(project) or _built(build())
    name, groups = canonicalize_name(metadata.name), _lists(project, project.pyproject, "dependency-groups")
    wanted, requires = ["", *project.extras], set()
    for extra in wanted:
        if extra and extra not in metadata.extras and extra not in groups:
            choices = did_you_mean(extra, [*metadata.extras, *groups])
            raise ConfigError(
                f"{project.place}: {name} has no extra or dependency group '{extra}'. {choices}"
            )
        own = metadata.extras[extra] if extra in metadata.extras else _group(groups, [extra])
        for line in (*metadata.always, *own):
            requirement = _parsed(project, line)
            if requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra}):
                continue
            if requirement.url:
                advice = "A lock holds releases of an index. Publish it to one, and list that under `index`."
                raise ConfigError(
                    f"{project.place}: it requires {requirement.name} from an address. {advice}"
                )
            requirement.name, requirement.marker = canonicalize_name(requirement.name), None
            if requirement.name == name:
                wanted += sorted(set(map(canonicalize_name, requirement.extras)) - set(wanted))
            else:
                requires.add(str(requirement))
    return Needs(name, _specifier(project, metadata.python), sorted(requires))


def _group(groups: Mapping[str, Any], path: Sequence[str]) -> Iterator[Any]:
    for entry in groups.get(path[-1], ()):
        if not isinstance(entry, dict):
            yield entry
        elif (included := canonicalize_name(str(entry.get("include-group")))) not in path:
            yield from _group(groups, [*path, included])


def _parsed(project: Checkout, line: object) -> Requirement:
    try:
        return Requirement(str(line))
    except InvalidRequirement:
        raise ConfigError(f"{project.place}: it requires '{line}', which is not valid. Correct it.") from None


def beside_pins(needs: Needs, environment: Environment, pins: Mapping[str, str]) -> list[str]:
    """Its requirements as the resolver should have them. `pins` gives the version that each pin means."""
    assert environment.project
    named = {family_of(request.name): request.name for request in environment.requests}
    if needs.name in named.values():
        advice = "Remove it from `packages`, or remove `project`."
        raise ConfigError(f"{environment.project.place}: the project is {needs.name} itself. {advice}")
    lines = []
    for requirement in map(Requirement, needs.requires):
        own = named.get(family_of(requirement.name), requirement.name)
        if own in environment.force:
            continue
        if own in pins and not satisfies(pins[own], str(requirement.specifier)):
            raise ConfigError(
                f"{environment.project.place}: {needs.name} requires {requirement}, which conflicts with "
                f"this cell's pin, {own} {pins[own]}. Drop that version, loosen the requirement, "
                f"or test it regardless with `force: [{own}]`."
            )
        if own == requirement.name:
            lines.append(str(requirement))
        elif own not in pins:  # another build of one framework: both together would overwrite each other
            lines += [f"{own}{requirement.specifier}" for r in environment.packages if r.name == own]
    return lines

"""What the user's project requires, and whether a cell's pins allow that. A pin never gives way."""

import email
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.frameworks import family_of
from repro_matrix.projects.pyproject import (
    Metadata,
    declared_metadata,
    dependency_groups,
    group_names,
    python_range,
)
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.request import satisfies


@dataclass(frozen=True)
class Needs:
    name: str
    python: str
    """A specifier."""
    requires: Sequence[str]
    """Those that apply to one Python and to the chosen extras."""


def site_of(folder: Path) -> Path:
    return next(folder.glob("lib/*/site-packages"))


def _built(folder: Path) -> Metadata:
    fields = email.message_from_bytes(next(site_of(folder).glob("*.dist-info/METADATA")).read_bytes())
    extras: dict[str, Sequence[str]] = {
        canonicalize_name(n): () for n in fields.get_all("Provides-Extra", [])
    }
    return Metadata(
        fields["Name"], fields.get("Requires-Python", ""), fields.get_all("Requires-Dist", []), extras
    )


def _place(project: Checkout) -> str:
    return f"{project.place}: in its pyproject.toml"


def declared_python(project: Checkout) -> str:
    """The Pythons that it allows, as far as that is known without building it."""
    return declared_metadata(project.pyproject, _place(project)).python


def needs_of(project: Checkout, markers: Mapping[str, str], build: Callable[[], Path]) -> Needs:
    metadata = declared_metadata(project.pyproject, _place(project))
    if not metadata.is_complete:
        metadata = _built(build())
    name, groups = canonicalize_name(metadata.name), group_names(project.pyproject, _place(project))
    wanted, requires = ["", *project.extras], set()
    for extra in wanted:
        if extra and extra not in metadata.extras and extra not in groups:
            choices = did_you_mean(extra, [*metadata.extras, *groups])
            raise ConfigError(
                f"{project.place}: {name} has no extra or dependency group '{extra}'. {choices}"
            )
        own = metadata.extras.get(extra, ())
        if extra and extra not in metadata.extras:
            own = dependency_groups(project.pyproject, [extra], _place(project))[extra]
        for line in (*metadata.requires, *own):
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
    return Needs(name, python_range(metadata.python, project.place), sorted(requires))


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

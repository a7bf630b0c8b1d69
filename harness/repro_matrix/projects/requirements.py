"""What the user's project requires, and whether a cell's pins allow that. A pin never gives way."""

import email
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError, RequirementError, did_you_mean
from repro_matrix.frameworks import family_of
from repro_matrix.projects import poetry
from repro_matrix.projects.addresses import listed_request, project_request, tabled_addresses
from repro_matrix.projects.declared import well_formed
from repro_matrix.projects.pyproject import (
    Metadata,
    declared_metadata,
    dependency_groups,
    group_names,
    python_range,
)
from repro_matrix.projects.unpackaged import Listed, is_package, listed_requirements
from repro_matrix.spec.address import Chooser
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout, extra_names
from repro_matrix.spec.git_source import without_login
from repro_matrix.spec.request import Request, satisfies


@dataclass(frozen=True)
class Needs:
    name: str
    """Empty if it is not a package."""
    python: str
    """A specifier."""
    requires: Sequence[str]
    """Those that apply to one Python and to the chosen extras."""
    from_conda: Sequence[str] = ()
    """The names that were written for conda. The index may lack such a package, or its version."""
    unusable: Sequence[str] = ()
    """Where each line of its requirements file is that names no package of an index."""
    members: Sequence[str] = ()
    """The names of its workspace's members, whose requirements are among its own."""
    addressed: Sequence[Request] = ()
    """What it requires from git, a URL or a path. Those whose names are known are in `requires` too."""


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
    """The Pythons that it allows or prefers, as far as that is known without building it."""
    ranges = (declared_metadata(each.pyproject, _place(each)).python for each in (project, *project.members))
    declared = ",".join(filter(None, ranges))
    return declared or ("" if is_package(project) else listed_requirements(project).python)


def _unbuilt(project: Checkout, metadata: Metadata) -> Metadata:
    """Poetry's own tables are otherwise read from a build."""
    with well_formed(project.root / "pyproject.toml"):
        if not metadata.requires and (own := project.pyproject.get("tool", {}).get("poetry")):
            return Metadata("", poetry.python(own), poetry.required(own), poetry.extras(own))
    return replace(metadata, name="")


def _metadata(project: Checkout, build: Callable[[Checkout], Path]) -> tuple[Metadata, Listed]:
    """What it declares, and what its files list if it declares no requirement."""
    metadata = declared_metadata(project.pyproject, _place(project))
    if not is_package(project):
        metadata = _unbuilt(project, metadata)
    elif not metadata.is_complete:
        metadata = _built(build(project))
    # Research code often has a setup.py with no requirements, and a README that says to install the file.
    declares_any = any("extra ==" not in line for line in metadata.requires)
    if declares_any or (metadata.name and not project.commit):
        return metadata, Listed()
    return metadata, listed_requirements(project)


def needs_of(
    projects: Sequence[Checkout],
    markers: Mapping[str, str],
    build: Callable[[Checkout], Path],
    without: Collection[str] = (),
    chooser: Chooser | None = None,
) -> list[Needs]:
    """What each of a project and its siblings requires, apart from each other and from `without`.

    `chooser` says whose choice a commit's addresses are. With None, no address is followed.
    """
    read = {each: _metadata(each, build) for project in projects for each in (project, *project.members)}
    omitted = {*without, *(canonicalize_name(metadata.name) for metadata, _ in read.values())}
    return [_with_members(project, read, markers, omitted, chooser) for project in projects]


def _with_members(
    project: Checkout,
    read: Mapping[Checkout, tuple[Metadata, Listed]],
    markers: Mapping[str, str],
    omitted: Collection[str],
    chooser: Chooser | None,
) -> Needs:
    """An extra or a group is taken from each member of a workspace that has one of that name."""
    if not project.members:
        return _needs(project, *read[project], markers, omitted, chooser)
    every = (project, *project.members)
    offered = {each: {*read[each][0].extras, *group_names(each.pyproject, _place(each))} for each in every}
    names = {each: canonicalize_name(declared_metadata(each.pyproject, _place(each)).name) for each in every}
    unknown = set(project.extras).difference(*offered.values())
    extras = {each: offered[each].intersection(project.extras) for each in every}
    extras[project] |= unknown  # so that it is reported

    def needs_with(each: Checkout, left_out: Collection[str]) -> Needs:
        chosen = replace(each, extras=tuple(sorted(extras[each])))
        return _needs(chosen, *read[each], markers, left_out, chooser)

    # Members may require each other with extras, and those extras may require more.
    by_name, pending = {name: each for each, name in names.items()}, list(every)
    for each in pending:
        for requirement in map(Requirement, needs_with(each, set(omitted) - set(by_name)).requires):
            other = by_name.get(canonicalize_name(requirement.name))
            if other and (new := set(map(canonicalize_name, requirement.extras)) - extras[other]):
                extras[other] |= new
                pending.append(other)
    parts = [needs_with(each, {*omitted, *by_name}) for each in every]
    return replace(
        parts[0],
        python=",".join(part.python for part in parts if part.python),
        requires=sorted({line for part in parts for line in part.requires}),
        addressed=[request for part in parts for request in part.addressed],
        members=[names[each] for each in project.members],
    )


def _needs(
    project: Checkout,
    metadata: Metadata,
    listed: Listed,
    markers: Mapping[str, str],
    omitted: Collection[str],
    chooser: Chooser | None,
) -> Needs:
    name, groups = canonicalize_name(metadata.name), group_names(project.pyproject, _place(project))
    wanted, requires = ["", *project.extras], set()
    tabled = tabled_addresses(project, markers) if chooser else {}
    addressed, unusable = _listed_addresses(project, listed, markers, omitted, chooser)
    for extra in wanted:
        if extra and extra not in metadata.extras and extra not in groups:
            choices = did_you_mean(extra, [*metadata.extras, *groups])
            raise ConfigError(
                f"{project.place}: {name or 'it'} has no extra or dependency group '{extra}'. {choices}"
            )
        own = metadata.extras.get(extra, ())
        if extra and extra not in metadata.extras:
            own = dependency_groups(project.pyproject, [extra], _place(project))[extra]
        for line in (*metadata.requires, *listed.requires, *own):
            requirement = _parsed(project, line)
            if requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra}):
                continue
            requirement.name, requirement.marker = canonicalize_name(requirement.name), None
            if requirement.name == name:
                wanted += sorted(set(map(canonicalize_name, requirement.extras)) - set(wanted))
            elif requirement.name not in omitted:
                if address := tabled.get(requirement.name) or requirement.url:
                    request = _from_address(project, requirement.name, address, chooser)
                    addressed.append(replace(request, extras=extra_names(requirement.extras)))
                    requirement.url = None
                requires.add(str(requirement))
    from_conda = [_parsed(project, line).name for line in listed.from_conda]
    python = python_range(metadata.python, project.place)
    return Needs(
        name, python, sorted(requires), from_conda, unusable, addressed=list(dict.fromkeys(addressed))
    )


def _listed_addresses(
    project: Checkout,
    listed: Listed,
    markers: Mapping[str, str],
    omitted: Collection[str],
    chooser: Chooser | None,
) -> tuple[list[Request], list[str]]:
    """The addresses in its requirements file that are followed, and the places of the lines that are not."""
    followed, unusable = [], list(listed.unusable)
    for line in listed.addressed:
        if chooser and (request := listed_request(project, line, chooser)):
            unusable.remove(line.place)
            is_wanted = not request.marker or Marker(request.marker).evaluate({**markers, "extra": ""})
            if is_wanted and not (request.name and request.name in omitted):
                followed.append(request)
    return followed, unusable


def _from_address(project: Checkout, name: str, address: str, chooser: Chooser | None) -> Request:
    if not chooser:
        advice = "List its repository under `siblings`, or its name under `without`."
        raise RequirementError(
            f"{project.place}: it requires {name} from an address. {advice}", packages=[name]
        )
    return project_request(project, f"{name} @ {address}", f"{project.place}: it requires {name}", chooser)


def _parsed(project: Checkout, line: object) -> Requirement:
    try:
        return Requirement(str(line))
    except InvalidRequirement:
        raise ConfigError(
            f"{project.place}: it requires '{without_login(str(line))}', which is not valid. Correct it."
        ) from None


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
                f"{environment.project.place}: {needs.name or 'it'} requires {requirement}, which "
                f"conflicts with this cell's pin, {own} {pins[own]}. Drop that version, "
                f"loosen the requirement, or test it regardless with `force: [{own}]`.",
                packages=[own],
            )
        if own == requirement.name:
            lines.append(str(requirement))
        elif own not in pins:  # another build of one framework: both together would overwrite each other
            lines += [f"{own}{requirement.specifier}" for r in environment.packages if r.name == own]
    return lines

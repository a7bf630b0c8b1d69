"""What a project's tests need beside the project: an extra, a group, a file, or what tox, nox or hatch."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.projects.declared import Declared
from repro_matrix.projects.listing import Listing, from_file
from repro_matrix.projects.runners import read_runner
from repro_matrix.projects.tox_config import ToxEnv
from repro_matrix.projects.used_by_tests import Used, likely_distributions
from repro_matrix.spec.requirements import read_requirements

FOR_TESTS = ("test", "tests", "testing", "tests-require")
FILES = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
FILES_BELOW = ("requirements/{}.in", "requirements/{}.txt", "{}/requirements.txt")
NOT_FOR_TESTS = re.compile(
    r"(basedpyright|black|build|bump.*|codecov|coveralls|flake8|ipykernel|isort|jupyter.*|mkdocs.*|mypy|nox|pre-commit"
    r"|notebook|poethepoet|prek|pylint|pyright|ruff|sphinx.*|towncrier|tox|twine|ty|types|wheel)(-.*)?"
)


@dataclass
class Needs:
    extras: list[str] = field(default_factory=list)
    file: str | None = None
    """A requirements file that a matrix can name as it is."""
    in_file: list[Requirement] = field(default_factory=list)
    listed: list[Requirement] = field(default_factory=list)
    """What must be written into the matrix."""
    unusable: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)

    def add(self, listing: Listing, declared: Declared) -> None:
        own = [extra for r in listing.requirements if r.name == declared.name for extra in sorted(r.extras)]
        self.extras = list(dict.fromkeys([*self.extras, *map(canonicalize_name, (*listing.extras, *own))]))
        others = (r for r in listing.requirements if r.name not in (declared.name, *declared.members))
        for requirement in others:
            if requirement.name in declared.elsewhere:
                self.unusable.append(f"tool.uv.sources.{requirement.name}")
            elif not NOT_FOR_TESTS.fullmatch(requirement.name):
                self.listed.append(requirement)
        self.unusable += listing.unusable

    def add_file(self, folder: Path, name: str, declared: Declared) -> None:
        if name in self.sources:
            return
        listing = from_file(folder / name)
        self.sources.append(name)
        if (
            self.file
            or any(map(NOT_FOR_TESTS.fullmatch, listing.names))
            or not _suits_a_matrix(folder / name)
        ):
            self.add(listing, declared)
        else:
            self.file, self.in_file = name, listing.requirements


def _suits_a_matrix(path: Path) -> bool:
    try:
        return bool(read_requirements(path))
    except ConfigError:
        return False


def _file_for(folder: Path, purposes: Sequence[str]) -> str | None:
    names = (pattern.format(purpose) for purpose in purposes for pattern in (*FILES, *FILES_BELOW))
    return next((name for name in names if (folder / name).is_file()), None)


def _chosen(declared: Declared, needs: Needs) -> set[str]:
    """The names of the packages that are asked for so far."""
    names, extras = {r.name for r in (*needs.listed, *needs.in_file)}, list(needs.extras)
    for extra in extras:
        listing = declared.extras.get(extra, Listing())
        names.update(listing.names)
        own = (name for r in listing.requirements if r.name == declared.name for name in sorted(r.extras))
        extras += [name for name in dict.fromkeys(map(canonicalize_name, own)) if name not in extras]
    return names


def _has_pytest(declared: Declared, needs: Needs) -> bool:
    return any(name.startswith("pytest") for name in _chosen(declared, needs))


def _from_runner(folder: Path, declared: Declared, needs: Needs) -> None:
    if not (found := read_runner(folder)):
        return
    name, listing = found
    needs.sources.append(name)
    if listing.files:
        needs.add_file(folder, os.path.relpath(listing.files[0], folder), declared)
    requirements = [r for r in listing.requirements if r not in needs.in_file]
    extras = [name for name in map(canonicalize_name, listing.extras) if name in declared.extras]
    own = Listing(requirements, [name for name in extras if name != "dev"], listing.unusable)
    groups = (declared.groups.get(canonicalize_name(name), Listing()) for name in listing.extras)
    dev = declared.extras["dev"] if "dev" in extras else Listing()  # not as an extra, with its linters
    needs.add(sum(groups, own + dev), declared)


def add_used(declared: Declared, needs: Needs, used: Used, worthwhile: Collection[str]) -> list[str]:
    """Add what the tests import and the project lists anywhere, and the plugins that its settings use.

    Of the packages that tests can do without, only the `worthwhile` are added. Returns the others.
    """
    lists = sorted((*declared.extras.items(), *declared.groups.items()), key=lambda pair: len(pair[1].names))
    left_out = []
    for module in sorted(used.always | used.optional):
        names = set(likely_distributions(module)) - {declared.name}
        if names & {*_chosen(declared, needs), *declared.requires.names, "pytest"}:
            continue
        found = ((key, listing, r) for key, listing in lists for r in listing.requirements if r.name in names)
        for key, listing, requirement in islice(found, 1):
            if module not in used.always and requirement.name not in worthwhile:
                left_out.append(requirement.name)
            elif declared.installable and key in declared.extras and len(listing.names) == 1:
                needs.extras.append(key)
            else:
                needs.add(Listing([requirement]), declared)
    needs.listed += [
        Requirement(name)
        for name in used.plugins
        if name not in {*_chosen(declared, needs), *declared.requires.names}
    ]
    return left_out


def _for_tests(folder: Path, declared: Declared, needs: Needs) -> None:
    extras = [name for name in FOR_TESTS if name in declared.extras]
    groups = [group for name in FOR_TESTS if (group := declared.groups.get(name)) and group != Listing()]
    needs.add(sum(groups, Listing(extras=extras)), declared)
    if extras or groups or _has_pytest(declared, needs):
        return
    if file := _file_for(folder, FOR_TESTS):
        needs.add_file(folder, file, declared)
    elif (dev := declared.groups.get("dev", Listing()) + declared.extras.get("dev", Listing())) != Listing():
        needs.add(dev, declared)  # not as an extra, which would bring the linters
    elif file := _file_for(folder, ["dev"]):
        needs.add_file(folder, file, declared)


def _from_tox(folder: Path, declared: Declared, envs: Sequence[ToxEnv], needs: Needs) -> bool:
    """Takes what every environment installs. False if that is nothing."""
    first, listings = envs[0].listing, [env.listing for env in envs]
    common = set(first.requirements).intersection(*(each.requirements for each in listings))
    shared = [r for r in first.requirements if r in common]
    extras = [extra for extra in first.extras if all(extra in each.extras for each in listings)]
    if files := [path for path in first.files if all(path in each.files for each in listings)]:
        needs.add_file(folder, os.path.relpath(files[0], folder), declared)
    unusable = [place for each in listings for place in each.unusable]
    in_file = set(needs.in_file)
    needs.add(Listing([r for r in shared if r not in in_file], extras, unusable), declared)
    return bool(shared or extras)


def find_needs(folder: Path, declared: Declared, envs: Sequence[ToxEnv]) -> Needs:
    needs = Needs()
    if not declared.installable:
        needs.add(declared.requires, declared)
    # A setup.py that computes its requirements nearly always reads them from this file.
    if not declared.requires.requirements and (folder / "requirements.txt").is_file():
        if declared.installable:
            declared.requires = from_file(folder / "requirements.txt")
            needs.sources.append("requirements.txt")
        else:
            needs.add_file(folder, "requirements.txt", declared)
    if not (envs and _from_tox(folder, declared, envs, needs)):
        _from_runner(folder, declared, needs)
        _for_tests(folder, declared, needs)
    if not declared.installable:
        for extra in needs.extras:
            needs.add(declared.extras.get(extra, Listing()), declared)
        needs.extras = []
    return needs

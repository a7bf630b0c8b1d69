"""Finds selectors in a case that keep a check from ever running, or from being judged as meant.

They are set against every cell of the matrix, whichever of them a command has chosen.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import get_args

from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.frameworks import FRAMEWORKS, builds_of, family_of
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.discovery import SETTINGS
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.selector import Facts, any_matches
from repro_matrix.system.machine import Platform


def check_selectors(cases: Sequence[Case], matrix: Matrix, facts_of: Callable[[Cell], Facts]) -> list[str]:
    """Refuse a misspelt package, and name the checks whose `needs` no cell meets."""
    cells = [
        replace(facts, platform=platform)
        for facts in map(facts_of, matrix.cells)
        for platform in get_args(Platform)
        if any_matches(matrix.exclude, replace(facts, platform=platform)) is not True
    ]
    packages = {name for facts in cells for name in facts.packages}
    packages |= set(map(family_of, packages))
    for case in cases:
        _refuse_misspelt_packages(case, packages)
    return [name for case in cases for name in _never_run(case, cells)]


def _refuse_misspelt_packages(case: Case, packages: set[str]) -> None:
    frameworks = {build for framework in FRAMEWORKS for build in builds_of(framework.name)}
    for location, selector in case.settings.selectors():
        for name in set(map(canonicalize_name, selector.packages)) - packages - frameworks:
            if meant := _meant_by(name, packages):
                place = case.places[str(location[1])] if location[0] == "checks" else case.folder / SETTINGS
                raise ConfigError(f"{place}: no cell has the package '{name}'. Did you mean '{meant}'?")


def _meant_by(name: str, packages: set[str]) -> str | None:
    """A name that is a slip of the finger away. One that differs only in digits is another build."""
    letters = re.sub(r"\d", "", name)
    alike = [p for p in packages if abs(len(p) - len(name)) <= 1 and re.sub(r"\d", "", p) != letters]
    return next(iter(get_close_matches(name, alike, n=1, cutoff=0.8)), None)


def _never_run(case: Case, cells: Sequence[Facts]) -> Iterator[str]:
    """A case that no cell suits is named as a whole, once the run has no result of it."""
    suited = [facts for facts in cells if case.applies(facts) is not False]
    for glob, entry in case.settings.checks.items():
        if suited and all(any_matches(entry.needs, facts) is False for facts in suited):
            yield f"{case.id} {glob}"

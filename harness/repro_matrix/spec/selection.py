"""Which cells and cases a command is about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from repro_matrix.agent.names import glob_matches
from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.outline import may_select, visible_checks
from repro_matrix.spec.selector import Facts, Selector, any_matches
from repro_matrix.system.machine import Platform

T = TypeVar("T")


@dataclass(frozen=True)
class Filters:
    profiles: Sequence[str] = ()
    cells: Sequence[str] = ()
    cases: Sequence[str] = ()
    checks: Sequence[str] = ()


@dataclass(frozen=True)
class Selection:
    cells: Sequence[Cell]
    platform: Platform
    exclude: Sequence[Selector] = ()
    include: Sequence[Selector] | None = None

    def admits(self, cell: Cell, python: str | None, packages: Mapping[str, str]) -> bool:
        """Ask again now that the lock has settled what the text left open: `auto`, and ranges."""
        typed = cell.typed_facts(self.platform)
        settled = {name: version or packages.get(name) for name, version in typed.packages.items()}
        return self.keeps(replace(typed, python=typed.python or python, packages=settled))

    def keeps(self, facts: Facts) -> bool:
        return any_matches(self.exclude, facts) is not True and any_matches(self.include, facts) is not False


def select_cells(matrix: Matrix, filters: Filters, platform: Platform) -> Selection:
    everything = Selection(matrix.cells, platform, matrix.exclude)
    facts = {cell.id: cell.typed_facts(platform) for cell in matrix.cells}
    cells = [cell for cell in matrix.cells if everything.keeps(facts[cell.id])]
    if not cells:
        raise ConfigError(f"{matrix.path}: `exclude` removes every cell. Narrow it.")
    include: list[Selector] = []
    for name in filters.profiles:
        if name not in matrix.profiles:
            message = f"{matrix.path} has no such profile. {did_you_mean(name, matrix.profiles)}"
            raise ConfigError(f"--profile {name}: {message}")
        include += matrix.profiles[name]

    if include:
        chosen: set[str] = set()
        for selector in include:
            matched = [cell for cell in cells if selector.matches(facts[cell.id]) is not False]
            chosen |= _spare_non_default(matched, named=selector.environment is not None)
        cells = [cell for cell in cells if cell.id in chosen]
        if not cells:
            advice = "Compare its selectors with `repro plan`."
            raise ConfigError(
                f"--profile {' '.join(filters.profiles)} matches no cell of {matrix.path}. {advice}"
            )
    if filters.cells:
        chosen = set()
        for glob in filters.cells:
            matched = matching(cells, glob, lambda cell: cell.id, "--cell")
            chosen |= _spare_non_default(matched, named=bool(include or glob.split("/")[0].strip("*")))
        cells = [cell for cell in cells if cell.id in chosen]
    elif not include:
        cells = [cell for cell in cells if cell.environment.default]
        if not cells:
            raise ConfigError(
                f"{matrix.path}: no environment is a default. Name one with --profile or --cell."
            )
    return replace(everything, cells=cells, include=include or None)


def _spare_non_default(matched: list[Cell], *, named: bool) -> set[str]:
    """A `default: false` cell comes along only if it was named, or is all that matched."""
    usual = [cell for cell in matched if named or cell.environment.default]
    return {cell.id for cell in usual or matched}


def select_cases(cases: Sequence[Case], filters: Filters) -> list[Case]:
    named = {
        case.id for glob in filters.cases for case in matching(cases, glob, lambda case: case.id, "--case")
    }
    chosen = [case for case in cases if not filters.cases or case.id in named]
    for glob in filters.checks:
        if not any(may_select(case, glob) for case in chosen):
            raise unmatched_check(glob, [check for case in chosen for check in visible_checks(case)])
    return [case for case in chosen if any(may_select(case, glob) for glob in filters.checks or ["*"])]


def unmatched_check(glob: str, checks: Iterable[str]) -> ConfigError:
    return ConfigError(f"--check '{glob}' matches no check. {did_you_mean(glob, checks)}")


def matching(items: Sequence[T], glob: str, name: Callable[[T], str], flag: str) -> list[T]:
    """An id as typed names itself alone, even if it holds a `*`. A glob also takes what lies below it."""
    found = [item for item in items if name(item) == glob] or [
        item
        for item in items
        if glob_matches(glob, name(item)) or glob_matches(glob.rstrip("/") + "/*", name(item))
    ]
    if not found:
        raise ConfigError(f"{flag} '{glob}' matches no {flag[2:]}. {did_you_mean(glob, map(name, items))}")
    return found

"""Decides what a project's first matrix holds."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro_matrix.errors import ConfigError, listed
from repro_matrix.exports.starter import versions
from repro_matrix.frameworks import frameworks_among
from repro_matrix.packages.index import Index
from repro_matrix.packages.interpreter import MINORS
from repro_matrix.projects.declared import Declared, declared_by, read_declared
from repro_matrix.projects.for_tests import NOT_FOR_TESTS, Needs, add_used, find_needs
from repro_matrix.projects.listing import holds_on
from repro_matrix.projects.tox_config import ToxEnv, read_tox
from repro_matrix.projects.used_by_tests import used_by_tests
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.request import line_request
from repro_matrix.spec.suite import suite_files

Axes = dict[str, list[str]]


@dataclass
class Draft:
    declared: Declared
    needs: Needs
    sources: list[str]
    has_suite: bool
    environments: dict[str, Axes] = field(default_factory=dict)
    """The packages that vary, in each."""
    pythons: list[str] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    """Those that every environment has."""
    notes: list[str] = field(default_factory=list)
    unfit: set[int] = field(default_factory=set)
    """The Pythons that the project allows, but its pytest or its pinned requirements do not run on."""

    @property
    def forced(self) -> list[str]:
        """A requirements file's pin is where its owner stands today, and the matrix may look beyond it."""
        return [name for name in self.varied if any(r.name == name for r in self.declared.pinned)]

    @property
    def minors(self) -> list[int]:
        if minors := versions.allowed_minors(self.declared.python):
            return [minor for minor in minors if minor not in self.unfit]
        raise ConfigError(f"the project asks for Python {self.declared.python}. A matrix needs 3.6 or newer.")

    @property
    def varied(self) -> list[str]:
        return list(dict.fromkeys(name for axes in self.environments.values() for name in axes))

    @property
    def binding(self) -> list[Requirement]:
        """What installing the project asks for. No pin may contradict it."""
        extras = [self.declared.extras[name] for name in self.needs.extras if name in self.declared.extras]
        listing = sum(extras, self.declared.requires)
        required = listing.requirements if self.declared.installable else []
        return [requirement for requirement in required if requirement not in self.declared.pinned]

    def specifier(self, name: str, among: Iterable[Requirement]) -> SpecifierSet:
        found = (r.specifier for r in among if r.name == name and holds_on(r, self.minors[-1]))
        return reduce(and_, found, SpecifierSet())

    def key(self, name: str) -> str:
        """As a matrix writes it, with its extras."""
        extras = {e for r in (*self.needs.listed, *self.needs.in_file) if r.name == name for e in r.extras}
        return f"{name}[{','.join(sorted(extras))}]" if extras else name


def _as_typed(specifier: SpecifierSet) -> str:
    floors = [clause for clause in specifier if clause.operator in (">", ">=")]
    highest = sorted(floors, key=lambda clause: (Version(clause.version), clause.operator == ">"))[-1:]
    clauses = sorted(map(str, set(specifier).difference(floors).union(highest)), reverse=True)
    exact = [clause.lstrip("=") for clause in clauses if clause.startswith("==")]
    return min(exact, key=lambda text: "*" in text) if exact else ",".join(clauses) or "*"


def _spread(draft: Draft, name: str, wanted: SpecifierSet, index: Index) -> list[str]:
    # A requirements file's pin is where its owner stands today, and the matrix may look beyond it.
    loose = draft.specifier(name, (*draft.needs.listed, *draft.needs.in_file, *draft.declared.pinned))
    opened = SpecifierSet(
        ",".join(re.sub(r"^==+(.*?)(\.\*|\+.*)?$", r">=\1", str(clause)) for clause in loose)
    )
    return versions.spread(
        name, draft.specifier(name, draft.binding) & (wanted or opened), draft.minors, index
    )


def _named_axis(draft: Draft, text: str, index: Index) -> None:
    request = line_request(text, f"--package {text}")
    if request.name == "python":
        return _python_axis(draft, [])
    if not (chosen := _spread(draft, request.name, SpecifierSet(request.specifier), index)):
        raise request.error("no index has a release of it that the project allows. Check its name and range.")
    draft.needs.listed += [Requirement(f"{request.name}[{','.join(request.extras)}]")]
    draft.environments = {request.name: {request.name: chosen}}
    return None


def _python_axis(draft: Draft, envs: Sequence[ToxEnv]) -> None:
    named = sorted({env.minor for env in envs if env.minor and env.minor not in draft.unfit})
    minors = draft.minors if draft.declared.python else draft.minors[-4:]
    draft.pythons = [f"3.{m}" for m in named or sorted({minors[0], minors[len(minors) // 2], minors[-1]})]
    draft.environments = {"tests": {}}


def _best_axis(draft: Draft, envs: Sequence[ToxEnv], index: Index) -> None:
    own = draft.declared.requires.requirements
    own = own if own or draft.declared.installable else draft.needs.in_file or draft.needs.listed
    required, others = (
        [r.name for r in group if all(holds_on(r, minor) for minor in draft.minors)]
        for group in (own, (*draft.binding, *draft.needs.listed, *draft.needs.in_file))
    )
    for name in versions.by_worth(required, others):
        if len(chosen := _spread(draft, name, SpecifierSet(), index)) > 1:
            draft.environments = {name: {name: chosen}}
            return
    _python_axis(draft, envs)


def _tox_axes(draft: Draft, envs: Sequence[ToxEnv], variants: Sequence[ToxEnv], index: Index) -> None:
    """Packages whose version depends on a factor. Those that move together get an environment a set."""
    asked = [
        {name: draft.specifier(name, env.listing.requirements) for name in env.listing.names}
        for env in variants
    ]
    names = dict.fromkeys(name for each in asked for name in each if not NOT_FOR_TESTS.fullmatch(name))
    varied = [n for n in names if any(a.get(n) for a in asked) and len({a.get(n) for a in asked}) > 1]
    anyway = {"pytest", *(requirement.name for requirement in draft.binding)}

    def typed(name: str, wanted: Mapping[str, SpecifierSet]) -> str:
        if wanted.get(name):
            return _as_typed(wanted[name])
        return versions.newest(name, draft.specifier(name, draft.binding), index)

    sets = {
        "-".join(env.factors) or "tests": {n: typed(n, wanted) for n in varied if n in wanted or n in anyway}
        for env, wanted in zip(variants, asked, strict=True)
    }
    if not varied:
        return
    axes = {name: list(dict.fromkeys(s[name] for s in sets.values() if name in s)) for name in varied}
    present = {tuple(each.get(name) for name in varied) for each in sets.values()}
    if present == set(itertools.islice(itertools.product(*axes.values()), len(present) + 1)):
        draft.environments = {varied[0] if len(varied) == 1 else "tests": axes}
    else:
        firsts = {tuple(each.items()): name for name, each in reversed(sets.items())}.values()
        draft.environments = {k: {n: [v] for n, v in s.items()} for k, s in sets.items() if k in firsts}
    pythons = {frozenset(env.minor for env in envs if env.factors == each.factors) for each in variants}
    if len(pythons) == 1:
        draft.pythons = [f"3.{minor}" for minor in sorted(filter(None, pythons.pop()))]
    else:
        draft.notes.append(
            "tox pairs its Pythons with some versions only; each gets one of its own time here."
        )


def _shared_packages(draft: Draft) -> None:
    for name in dict.fromkeys(r.name for r in draft.needs.listed if r.name not in draft.varied):
        lines = [r for r in draft.needs.listed if r.name == name]
        needed = {any(holds_on(r, minor) for r in lines) for minor in draft.minors}
        always = [r for r in lines if all(holds_on(r, minor) for minor in draft.minors)]
        text = _as_typed(draft.specifier(name, always))
        if needed == {True, False}:
            draft.notes.append(
                f"{name} is left out, as only some Pythons need it. Add it if a cell lacks it."
            )
        elif True in needed and (name, text) != ("pytest", "*"):  # every cell is given a pytest
            draft.packages[name] = text


def _keep_to_fit_pythons(draft: Draft, index: Index) -> None:
    """A cell's Python follows the package that varies, and that may outrun the project's other tools."""
    allowed, pinned = draft.minors, draft.declared.pinned
    pytest = draft.specifier("pytest", (*draft.binding, *pinned, *draft.needs.listed, *draft.needs.in_file))
    unfit = {f"pytest{pytest}": versions.too_new_for_pytest(pytest)}
    index.list_ahead([pin.name for pin in pinned])
    unfit |= {str(pin): versions.without_wheels(pin, index) for pin in pinned}
    draft.unfit = set().union(*unfit.values())
    if draft.unfit.issuperset(allowed):  # locking will say which of them cannot be had
        draft.unfit = set()
    if draft.minors != allowed:
        draft.pythons = [f">=3.{draft.minors[0]},<3.{draft.minors[-1] + 1}"]
        beyond = draft.minors[-1] + 1 if draft.minors[-1] < allowed[-1] else draft.minors[0] - 1
        causes = listed((name for name, minors in unfit.items() if beyond in minors), 3)
        draft.notes.append(f"Only Python {draft.pythons[0]} is used, because of {causes}.")


def _add_what_tests_use(draft: Draft, project: Checkout) -> None:
    worthwhile = [name for name in versions.FOUNDATIONS if not frameworks_among([name])]
    if left_out := add_used(draft.declared, draft.needs, used_by_tests(project), worthwhile):
        draft.notes.append(
            f"Some tests also use {listed(left_out, 12)}. Add those to `packages`, or such tests are skipped."
        )


def draft_matrix(folder: Path, project: Checkout | None, package: str | None, index: Index) -> Draft:
    """`project` is the folder as `project: .` would read it, if it would."""
    has_suite = bool(project and suite_files(project))
    declared = declared_by(project, has_suite=has_suite) if project else read_declared(folder)
    tox_file, envs = read_tox(folder) or (None, [])
    allowed = [
        None,
        *(m for m in MINORS if m >= min(versions.allowed_minors(declared.python), default=0)),
    ]
    unreleased = sorted({env.minor for env in envs if env.minor and not versions.is_released(env.minor)})
    envs = [env for env in envs if env.minor in allowed and env.minor not in unreleased]
    # What differs only by Python is the resolver's business, so the newest speaks for the rest.
    newest = {env.factors: env for env in sorted(envs, key=lambda env: env.minor or 0)}
    variants = [newest[factors] for factors in dict.fromkeys(env.factors for env in envs)]
    needs = find_needs(folder, declared, variants)
    sources = list(dict.fromkeys(filter(None, [*declared.sources, tox_file, *needs.sources])))
    if not sources and not package:
        raise ConfigError(
            f"{folder.absolute()}: has no pyproject.toml, setup.py, requirements.txt or tox configuration. "
            "Run this in a project's folder, or name a dependency with --package."
        )
    draft = Draft(declared, needs, sources, has_suite)
    draft.notes += [
        f"{tox_file}: Python 3.{minor} is left out, as it has no release yet." for minor in unreleased
    ]
    if project:
        _add_what_tests_use(draft, project)
    _keep_to_fit_pythons(draft, index)
    if package:
        _named_axis(draft, package, index)
    else:
        _tox_axes(draft, envs, variants, index)
    if not draft.environments:
        _best_axis(draft, envs, index)
    _shared_packages(draft)
    draft.notes += [
        f"{place}: a line that is not a package from an index is left out."
        for place in dict.fromkeys(needs.unusable)
    ]
    return draft

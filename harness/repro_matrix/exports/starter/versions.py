"""Which dependency is worth an axis, and which of its releases."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro_matrix.frameworks import FRAMEWORKS, family_of
from repro_matrix.packages.index import Index, Release
from repro_matrix.packages.interpreter import MINORS, SETTLING, release_date
from repro_matrix.packages.tags import Target
from repro_matrix.projects.listing import holds_on
from repro_matrix.spec.request import python_satisfies

# After the frameworks: the packages whose releases most often break others, each with its module.
FOUNDATIONS = {framework.name: framework.module for framework in FRAMEWORKS} | {
    "transformers": "transformers",
    "keras": "keras",
    "numpy": "numpy",
    "pandas": "pandas",
    "scikit-learn": "sklearn",
    "scipy": "scipy",
    "pyarrow": "pyarrow",
    "polars": "polars",
    "pydantic": "pydantic",
    "django": "django",
    "sqlalchemy": "sqlalchemy",
    "flask": "flask",
    "protobuf": "google.protobuf",
    "matplotlib": "matplotlib",
    "pillow": "PIL",
}
FIRST_PYTEST = {10: "6.2.4", 14: "7.3.2"}
"""By Python's minor version: older releases fail as they rewrite a test's assertions."""
REACH = timedelta(days=4 * 365)
"""How far back to go. An older release brings a Python and tools too old to build today's checkout."""


def too_new_for_pytest(specifier: SpecifierSet) -> set[int]:
    """The Pythons that no pytest in this range runs on."""

    def ends_before(release: Version) -> bool:
        stated = (Version(c.version.removesuffix(".*")) for c in specifier if c.operator != "===")
        later = [release, Version("999"), *(version for version in stated if version > release)]
        return not any(version in specifier or f"{version.base_version}.1" in specifier for version in later)

    limits = [minor for minor, first in FIRST_PYTEST.items() if ends_before(Version(first))]
    return {minor for minor in MINORS if any(minor >= limit for limit in limits)}


def without_wheels(pin: Requirement, index: Index) -> set[int]:
    """The Pythons for which a pinned release has no wheel, if it has one for any."""
    files = [file for r in index.releases(pin.name) if r.version in pin.specifier for file in r.files]
    served = {minor for minor in MINORS if Target(minor, "linux-x86_64").wheels(files)}
    return {minor for minor in MINORS if served and minor not in served and holds_on(pin, minor)}


def by_worth(required: Sequence[str], for_tests: Sequence[str]) -> list[str]:
    """A package that only the tests need counts if it is a foundation."""
    order = list(FOUNDATIONS)

    def known(names: Sequence[str]) -> list[str]:
        return sorted((n for n in names if family_of(n) in order), key=lambda n: order.index(family_of(n)))

    return list(dict.fromkeys([*known(required), *known(for_tests), *required]))


def allowed_minors(specifier: str) -> list[int]:
    """The Pythons in that range that have been out long enough to have wheels; or else the first."""
    allowed = [minor for minor in MINORS if python_satisfies(f"3.{minor}.99", specifier)]
    return [minor for minor in allowed if release_date(minor) + SETTLING < datetime.now(UTC)] or allowed[:1]


def is_released(minor: int) -> bool:
    return minor < MINORS.stop and release_date(minor) < datetime.now(UTC)


def _finals(name: str, index: Index) -> list[Release]:
    return [r for r in index.releases(name) if not r.version.is_prerelease and not r.yanked]


def newest(name: str, specifier: SpecifierSet, index: Index) -> str:
    """`latest`, unless the project rules that out."""
    finals = _finals(name, index) if specifier else []
    allowed = [release.version for release in finals if release.version in specifier]
    return allowed[-1].public if allowed and allowed[-1] != finals[-1].version else "latest"


def spread(name: str, specifier: SpecifierSet, minors: Sequence[int], index: Index) -> list[str]:
    """The oldest release that is allowed and within reach, one from the middle, and the newest."""
    allowed = [release for release in _finals(name, index) if release.version in specifier]
    targets = [Target(minor, "linux-x86_64") for minor in minors]
    usable = [r for r in allowed if any(target.wheels(r.files) for target in targets)] or allowed
    if not usable:
        return []
    last = usable[-1].date
    usable = [release for release in usable if not (last and release.date) or release.date >= last - REACH]
    has_floor = any(clause.operator in (">=", ">", "~=", "==") for clause in specifier)
    is_stated = has_floor and usable[0].version.release[:2] == allowed[0].version.release[:2]
    last_patches = list({r.version.release[:2]: r.version.public for r in usable}.values())
    between = last_patches[1:-1] or [release.version.public for release in usable[1:-1]]
    oldest = usable[0].version.public if is_stated or len(last_patches) == 1 else last_patches[0]
    older = [oldest, *between[len(between) // 2 :][:1]] if len(usable) > 1 else []
    # Later releases may have dropped every Python that the project runs on.
    last_one = newest(name, specifier, index) if usable[-1] == allowed[-1] else usable[-1].version.public
    return [*dict.fromkeys(older), last_one]

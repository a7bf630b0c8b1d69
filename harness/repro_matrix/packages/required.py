"""Compares what a project requires with what the indexes have."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from repro_matrix.errors import RequirementError, listed
from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.projects.requirements import Needs

MAX_NAMED = 5


def _exists(requirement: Requirement, index: Index) -> bool:
    releases = index.releases(requirement.name)
    return any(requirement.specifier.contains(release.version, prereleases=True) for release in releases)


def on_the_index(needs: Needs, index: Index, monitor: Monitor) -> Needs:
    """Leave out the conda packages that no index has, and say what is left out."""
    index.list_ahead(needs.from_conda)
    requirements = [each for each in map(Requirement, needs.requires) if each.name in needs.from_conda]
    absent = [str(requirement) for requirement in requirements if not _exists(requirement, index)]
    if left_out := [*absent, *needs.unusable]:
        monitor.note(
            f"Left out of the project's requirements, as on no index: {listed(left_out, MAX_NAMED)}."
        )
    return replace(needs, requires=[line for line in needs.requires if line not in absent])


def refuse_absent(required: Sequence[str], blamed: Collection[str], index: Index, place: str) -> None:
    """Called when resolving has failed over `blamed`. Raises if the cause is a requirement on no index."""
    requirements = list(map(Requirement, required))
    index.list_ahead([each.name for each in requirements])
    absent = [each for each in requirements if not _exists(each, index)]
    if any(each.name in blamed for each in absent):
        raise RequirementError(
            f"{place}: the project requires {listed(absent, MAX_NAMED)}, which no index has. "
            "List a repository that has it under `siblings`, or its name under `without`.",
            packages=[each.name for each in absent],
        )

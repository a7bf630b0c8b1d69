"""Finds the package for a version that stands without a name, as in "the new release (1.0)"."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from repro_matrix.issue.text import names
from repro_matrix.issue.text.choices import Chooser
from repro_matrix.issue.text.mentions import Mention, Weight, is_long, overlap

MAX_CANDIDATES = 12
MAX_NAMED = 600
MAX_UNNAMED = 20
CLEAR_LEAD = timedelta(days=365)
"""Of two packages with that release, the one that had it this much later is surely the one meant."""
RECENT = timedelta(days=3 * 365)
"""A short number that only a release older than this has is probably no version at all."""


def _release_days(mention: Mention, candidates: Sequence[str], chooser: Chooser) -> dict[str, datetime]:
    """When each candidate had that release, for those that had it by the report's date."""
    today = chooser.date or datetime.now(UTC)
    days = {}
    for name in candidates:
        for release in chooser.matching(name, mention)[-1:]:
            age = today - (release.date or today)
            if age > -timedelta(days=2) and (is_long(mention.version) or age < RECENT):
                days[name] = release.date or today
    return days


def _named(
    mention: Mention, named: Sequence[Mention], candidates: Sequence[str], failing: str, chooser: Chooser
) -> Mention | None:
    for other in named[:MAX_NAMED]:
        if overlap(other.version, mention.version):
            return replace(mention, name=other.name) if other.name != "python" else None
    days = _release_days(mention, candidates, chooser)
    if failing in days:
        return replace(mention, name=failing)
    if not days:
        return replace(mention, name=candidates[0]) if candidates and is_long(mention.version) else None
    latest, *others = sorted(days, key=days.__getitem__, reverse=True)
    rivals = tuple(name for name in others if days[latest] - days[name] < CLEAR_LEAD)
    return replace(mention, name=latest, rivals=rivals)


def _is_mistaken(mention: Mention, candidates: Sequence[str], chooser: Chooser) -> bool:
    """Whether the word before a version in a sentence has no such release, while a candidate has."""
    is_known = names.kin(mention.name) in {*names.WELL_KNOWN, *map(names.kin, candidates)}
    if is_known or chooser.matching(mention.name, mention):
        return False
    return bool(_release_days(mention, candidates, chooser))


def by_package(
    mentions: Sequence[Mention], in_traceback: Sequence[str], imported: Sequence[str], chooser: Chooser
) -> dict[str, list[Mention]]:
    """The mentions of each family of packages, less Python's.

    A version with no name goes to the package that has it elsewhere in the report; else to the first in the
    traceback, if that has such a release; else to the package that released it last.
    """
    candidates = list(dict.fromkeys([*in_traceback, *reversed(imported)]))[:MAX_CANDIDATES]
    named = [mention for mention in mentions if mention.name]
    unnamed = [mention for mention in mentions if not mention.name][:MAX_UNNAMED]
    for mention in [mention for mention in named if mention.weight is Weight.PROSE][:MAX_UNNAMED]:
        if _is_mistaken(mention, candidates, chooser):
            named.remove(mention)
            unnamed.append(replace(mention, weight=Weight.UNNAMED))
    failing = in_traceback[0] if in_traceback else ""
    said: dict[str, list[Mention]] = {}
    placed = (_named(mention, named, candidates, failing, chooser) for mention in unnamed)
    for mention in [*named, *filter(None, placed)]:
        if mention.name != "python":
            said.setdefault(names.kin(mention.name), []).append(mention)
    return said

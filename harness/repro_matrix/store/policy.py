"""Decides what goes and what stays. Pure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["image", "volume", "container", "process", "scratch", "environment", "cache", "run"]
STALE_DAYS = 30
IN_USE = "in use"
OVER_BUDGET = "over the budget"


@dataclass(frozen=True)
class Item:
    kind: Kind
    name: str
    size: int
    """The bytes that removing it frees, once all that was used less recently has gone."""
    used: float | None
    """When this store last used it. None if it never did."""
    in_use: bool
    remove: Callable[[], bool] = field(compare=False, repr=False)
    """False if it has come into use meanwhile."""
    downloads: bool = False
    """Every build uses these, so they never grow old."""


@dataclass(frozen=True)
class Fate:
    item: Item
    goes: bool
    reason: str


@dataclass(frozen=True)
class Rules:
    budget: int
    stale_before: float = 0
    fresh_since: float = float("inf")
    """What a run has just used outlasts that run, whatever the budget."""
    everything: bool = False


def _outright(item: Item, rules: Rules) -> Fate | None:
    if item.in_use:
        return Fate(item, False, IN_USE)
    if rules.everything:
        return Fate(item, True, "not in use")
    if item.used is None:
        return Fate(item, False, "never used by this store")
    if item.used < rules.stale_before:
        return Fate(item, True, f"unused for {STALE_DAYS} days")
    return None


def decide(items: Sequence[Item], rules: Rules) -> list[Fate]:
    """A fate for each, in the order to remove them in. Of equal age, the earlier item goes first."""
    ordered = sorted(items, key=lambda item: item.used or 0)
    fates = {item: _outright(item, rules) for item in ordered}
    counted = [item for item, fate in fates.items() if item.used is not None and not (fate and fate.goes)]
    total = sum(item.size for item in counted)
    bloated = sum(item.size for item in counted if item.downloads) > rules.budget / 2
    for item in sorted(counted, key=lambda item: not (bloated and item.downloads)):
        spared = (item.used or 0) >= rules.fresh_since and not item.downloads
        if total > rules.budget and item.size and not (fates[item] or spared):
            fates[item] = Fate(item, True, OVER_BUDGET)
            total -= item.size
    return [fate or Fate(item, False, "recently used") for item, fate in fates.items()]


def evict(fates: Sequence[Fate]) -> list[Fate]:
    return [
        Fate(fate.item, False, IN_USE) if fate.goes and not fate.item.remove() else fate for fate in fates
    ]

"""What `repro gc` found, as rows and as JSON."""

from collections.abc import Sequence

from repro_matrix.errors import listed
from repro_matrix.results.documents import Document
from repro_matrix.store.policy import Fate
from repro_matrix.store.store import amount

SMALL = 2**20


def fate_document(fate: Fate) -> Document:
    item = fate.item
    action = "remove" if fate.goes else "keep"
    return {"kind": item.kind, "name": item.name, "bytes": item.size, "action": action, "reason": fate.reason}


def fate_rows(fates: Sequence[Fate]) -> list[tuple[str, ...]]:
    """What goes comes first. Small caches and runs that share a fate share a row."""
    groups: dict[tuple[bool, str, str, str], list[Fate]] = {}
    for fate in sorted(fates, key=lambda fate: (not fate.goes, -fate.item.size)):
        item = fate.item
        minor = item.kind == "run" or (item.kind in ("cache", "scratch") and item.size < SMALL)
        groups.setdefault((fate.goes, item.kind, fate.reason, "" if minor else item.name), []).append(fate)
    return [
        (
            "remove" if goes else "keep",
            kind,
            amount(sum(fate.item.size for fate in group)),
            reason,
            listed((fate.item.name for fate in group), 1),
        )
        for (goes, kind, reason, _), group in groups.items()
    ]

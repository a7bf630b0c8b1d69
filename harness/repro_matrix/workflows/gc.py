"""`repro gc`: what we keep on disk, and the removal of what is abandoned, stale or over the budget."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from repro_matrix.backends.base import Backend
from repro_matrix.errors import BrokenError
from repro_matrix.history.record import folder_of
from repro_matrix.store.folders import delete, size_of, stored_items
from repro_matrix.store.orphans import has_ended, local_orphans
from repro_matrix.store.policy import IN_USE, STALE_DAYS, Fate, Item, Rules, decide, evict
from repro_matrix.store.store import Store
from repro_matrix.store.upkeep import budget_of
from repro_matrix.system.owners import claimant
from repro_matrix.workflows.options import Options

KEPT_RUNS = 20
RUN_FOLDER = "[0-9]" * 8 + "-" + "[0-9]" * 6 + "-*"


@dataclass(frozen=True)
class Collection:
    fates: Sequence[Fate]
    budget: int
    error: BrokenError | None
    """Why the engine's part was not done."""

    def total(self, *, gone: bool) -> int:
        return sum(fate.item.size for fate in self.fates if fate.goes == gone)


def collect(matrix: Path, options: Options, *, everything: bool, dry_run: bool) -> Collection:
    store = options.store
    rules = Rules(budget_of(store), time.time() - STALE_DAYS * 86400, everything=everything)

    def clear(backend: Backend | None) -> list[Fate]:
        orphans = [*local_orphans(store), *(backend.orphans() if backend else ())]
        kept = backend.disk_items([item.name for item in orphans]) if backend else ()
        fates = [
            *(Fate(item, True, "left by a killed run") for item in orphans),
            *decide([*kept, *stored_items(store)], rules),
            *_runs(folder_of(matrix) / "runs", store, 1 if everything else KEPT_RUNS),
        ]
        return fates if dry_run else evict(fates)

    with options.session() as session:
        try:
            return Collection(clear(session.backend), rules.budget, None)
        except BrokenError as error:  # a full disk stops an engine, and that is when the rest matters most
            return Collection(clear(None), rules.budget, error)


def _runs(parent: Path, store: Store, keep: int) -> Iterator[Fate]:
    folders = [path for path in parent.glob(RUN_FOLDER) if path.is_dir() and not path.is_symlink()]
    for age, path in enumerate(sorted(folders, reverse=True)):
        owner = claimant(path)
        live = bool(owner and not has_ended(owner, store))
        item = Item("run", str(path), size_of(path), path.stat().st_mtime, live, partial(delete, path))
        old = age >= keep
        yield Fate(item, old and not live, IN_USE if live else "an old run" if old else "a recent run")

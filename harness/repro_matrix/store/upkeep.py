"""What every run does for the disk: it clears up after killed runs first, and keeps to the budget last."""

import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from repro_matrix.errors import BrokenError, ConfigError, Interrupted
from repro_matrix.spec.document import Size
from repro_matrix.store.folders import stored_items
from repro_matrix.store.orphans import clear_local_orphans, sign_in
from repro_matrix.store.policy import Item, Rules, decide, evict
from repro_matrix.store.store import GROWN, Store, amount

BUDGET = "REPRO_BUDGET"
DEFAULT_BUDGETS = (20 * 2**30, 100 * 2**30)
"""The least and the most."""
MEASURED = "measured"
MEASURE_EVERY = 3600


def budget_of(store: Store) -> int:
    if typed := os.environ.get(BUDGET):
        try:
            return TypeAdapter(Size).validate_python(typed)
        except ValidationError as error:
            raise ConfigError(f"{BUDGET}: {error.errors()[0]['ctx']['error']}") from error
    disk = next(folder for folder in (store.root, *store.root.parents) if os.path.exists(folder))
    return min(max(shutil.disk_usage(disk).total // 3, DEFAULT_BUDGETS[0]), DEFAULT_BUDGETS[1])


def remove_orphans(store: Store, others: Callable[[], Iterable[Item]]) -> None:
    """Remove what killed runs left in the store, and the `others` that a back end finds.

    If the back end fails, the work itself will report that.
    """
    sign_in(store)
    removed = clear_local_orphans(store)
    with suppress(BrokenError):
        removed += sum(item.remove() for item in others())
    if removed:
        store.monitor.note("Removed what a killed run left behind.")


def store_time(store: Store) -> float:
    """Now, by the clock of the store's stamps, which is coarser than ours and may be a file server's."""
    store.usage.stamp("now")
    return store.usage.last("now") or time.time()


def _is_due(store: Store, since: float) -> bool:
    """Measuring takes seconds, so the default budget, which is roomy, is checked only once an hour."""
    if (store.usage.last(GROWN) or 0) < since:
        return False
    if store.usage.last(MEASURED) is None:
        store.usage.stamp(MEASURED)
    return bool(os.environ.get(BUDGET)) or time.time() - (store.usage.last(MEASURED) or 0) > MEASURE_EVERY


def keep_to_budget(store: Store, rules: Rules, others: Callable[[], Iterable[Item]]) -> None:
    """Evict from the store, and from the `others` that a back end keeps, until they fit the budget."""
    try:
        store.monitor.checkpoint()
        if _is_due(store, rules.fresh_since):
            store.monitor.note("Checking the disk budget.")
            fates = evict(decide([*others(), *stored_items(store)], rules))
            gone = [fate.item for fate in fates if fate.goes]
            store.usage.stamp(MEASURED)
            if gone:
                freed = amount(sum(item.size for item in gone))
                store.monitor.note(
                    f"Freed {freed} to keep to the budget of {amount(rules.budget)} ({BUDGET})."
                )
    except (BrokenError, OSError) as error:
        store.monitor.note(f"Could not keep to the disk budget: {error}")
    except Interrupted:
        pass

"""`repro history`: past runs, and the verdicts that checks had in them."""

from collections.abc import Sequence
from pathlib import Path

from repro_matrix.agent.names import selects
from repro_matrix.errors import ConfigError
from repro_matrix.history import runs
from repro_matrix.history.database import transaction
from repro_matrix.history.record import folder_of
from repro_matrix.results.check_result import Key
from repro_matrix.results.verdict import Verdict
from repro_matrix.spec.selection import Filters, matching, unmatched_check

Verdicts = dict[Key, Sequence[Verdict | None]]


def history(matrix: Path, filters: Filters, limit: int) -> tuple[list[runs.Entry], Verdicts]:
    """The runs, and the checks that the filters name; with none, those that ever surprised in these runs."""
    with transaction(folder_of(matrix), write=False) as database:
        entries, keys = runs.read_entries(database, limit), runs.read_keys(database)
        if not entries:
            raise ConfigError(
                f"{folder_of(matrix)}: no run is on record. Type `repro run`, or name a matrix with -f."
            )
        for flag, globs, part in (("--cell", filters.cells, 0), ("--case", filters.cases, 1)):
            names = list(dict.fromkeys(key[part] for key in keys))
            chosen = {name for glob in globs for name in matching(names, glob, str, flag)}
            keys = [key for key in keys if not globs or key[part] in chosen]
        for glob in filters.checks:
            if not any(selects(glob, key[2]) for key in keys):
                raise unmatched_check(glob, (key[2] for key in keys))
        keys = [key for key in keys if any(selects(glob, key[2]) for glob in filters.checks or ["*"])]
        timeline = runs.read_timeline(database, keys, limit)
    named = filters != Filters()
    return entries, {
        k: row for k, row in timeline.verdicts.items() if any(v and (named or v.exit_status) for v in row)
    }

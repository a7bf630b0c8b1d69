"""`repro run` without starting the command, which takes a second each time."""

import sys
from unittest import mock

from repro_matrix.monitor import Monitor
from repro_matrix.results.documents import dumps, run_document
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.run import RunOptions, run


def run_here(project, *, cases=(), runtime="host", **asked):
    """Run the project's matrix with its variables. A shard is saved in `shards/`."""
    interpreter = sys.executable if runtime == "host" else None
    options = Options(Monitor(), runtime, interpreter)
    with mock.patch.dict("os.environ", project.env, clear=True):
        report = run(project.folder / "matrix.yaml", Filters(cases=cases), RunOptions(**asked), options)
    if report.shard:
        project.write(f"shards/{report.shard.index}.json", dumps(run_document(report)))
    return report

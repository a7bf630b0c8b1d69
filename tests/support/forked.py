"""Runs the command in a copy of a process that has already imported it, which saves half a second."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["repro_matrix.cli", *(f"repro_matrix.workflows.{name}" for name in ("run", "report", "issue"))]
)


def _main(arguments, folder, env, outputs):
    from repro_matrix.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    sys.argv = ["repro", *arguments]
    main()


def run_forked(arguments, folder, env, timeout):
    """Return its exit status, its standard output and its standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, "out"), Path(scratch, "err")]
        process = _CONTEXT.Process(target=_main, args=(list(map(str, arguments)), folder, env, outputs))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(f"repro {arguments} did not end")
        return process.exitcode, *(path.read_text(encoding="utf-8") for path in outputs)

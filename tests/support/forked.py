"""Runs the command in a copy of a process that has already imported it, which saves a second."""

import gc
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from repro_matrix import workflows

_CONTEXT = multiprocessing.get_context("forkserver")
_WORKFLOWS = [f"workflows.{module.name}" for module in pkgutil.iter_modules(workflows.__path__)]
_OTHERS = ["cli", "cli.formats", "cli.views", "backends.host", "backends.local", "backends.docker.backend"]
_CONTEXT.set_forkserver_preload([f"repro_matrix.{name}" for name in _WORKFLOWS + _OTHERS])
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


def can_fork(env):
    """Whether a new Python with these variables would start as this one did."""
    changed = {name for name, _ in env.items() ^ os.environ.items()}
    return not any(name.startswith(READ_AT_START) for name in changed)


def _main(arguments, folder, env, outputs):
    from repro_matrix.cli import main

    gc.freeze()  # or a collection would copy every page of the parent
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

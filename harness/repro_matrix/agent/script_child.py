"""Watches a script's tests in a new Python that the script starts, and that runs the script's file again."""

import os
import sys
from typing import Any

from . import hooks
from .script_tests import Watcher


class _Child:
    def __init__(self, script: str, record: str) -> None:
        self._script = script
        self._watcher = Watcher(script, record, only_own_tests=True)
        with open(script, "rb") as file:
            self._code = self._watcher.watched(None, file.read())

    def _is_script(self, path: Any) -> bool:
        return self._code is not None and os.path.realpath(path) == os.path.realpath(self._script)

    def watch_runpy(self, runpy: Any) -> None:
        """multiprocessing's `spawn` and `forkserver` run the file with runpy."""

        def compile_watched(source: Any, path: Any, *arguments: Any, **options: Any) -> Any:
            if not self._is_script(path):
                return compile(source, path, *arguments, **options)
            self._watcher.only_own_tests = False
            return self._code

        runpy.compile = compile_watched

    def replace_main(self, frame: Any, event: str, argument: Any) -> None:
        """A trace function, which ends with the start of `__main__`. `python FILE` offers no other hook."""
        if frame.f_globals.get("__name__") != "__main__":
            return
        sys.settrace(None)
        if self._is_script(frame.f_code.co_filename):
            self._watcher.only_own_tests = False
            sys.call_tracing(self._run, (frame.f_globals,))

    def _run(self, namespace: Any) -> None:
        try:
            exec(self._code, namespace)
        except Exception as error:  # noqa: BLE001 (it is shown as Python would show it)
            own = error.__traceback__ and error.__traceback__.tb_next
            sys.excepthook(type(error), error.with_traceback(own), own)
            sys.exit(1)
        sys.exit(0)


def watch(script: str, record: str) -> None:
    try:
        child = _Child(script, record)
    except OSError:
        return  # the script has removed its own file
    hooks.after_import("runpy", child.watch_runpy)
    sys.settrace(child.replace_main)

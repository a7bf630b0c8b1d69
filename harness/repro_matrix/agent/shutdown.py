"""Ends a copy. Taking every library's modules apart costs many times what a short test does.

So after a short test that left nothing running, open or newly loaded, a copy runs the exit handlers,
Python's and C's, and frees what the test and the case's own modules hold, but leaves the rest in place.
"""

import atexit
import contextlib
import gc
import os
import sys
import time
from types import ModuleType
from typing import Any, Dict, List, Set

from .modules import files_of
from .obstacles import is_only_read, open_files

SHORT = 0.5  # seconds of processor time, so that a busy machine changes nothing
FULL_COLLECTION = 2


def _any_native(files: Dict[str, str]) -> bool:
    return "_ctypes" in files or any(f.endswith(".so") and "lib-dynload" not in f for f in files.values())


def _thaw(phase: str, info: Dict[str, Any]) -> None:
    if info["generation"] == FULL_COLLECTION:
        gc.unfreeze()


class Shutdown:
    def __init__(self, top: str) -> None:
        self._top = top + os.sep
        self._quick = self._frozen = False
        self._modules: Set[str] = set()
        self._own: List[str] = []

    def _owned(self, files: Dict[str, str]) -> List[str]:
        return [name for name, file in files.items() if file.startswith(self._top)]

    def prepare(self) -> None:
        files, self._open = files_of(list(sys.modules)), open_files()
        self._modules, self._own, self._native = set(sys.modules), self._owned(files), _any_native(files)

    def before_test(self, thorough: bool) -> None:
        self._quick = not thorough
        self._started = time.process_time()
        self._frozen = hasattr(gc, "freeze")
        if self._frozen:
            # Hidden from pytest's closing collections. One that the test causes sees everything.
            gc.freeze()
            gc.callbacks.append(_thaw)

    def after_test(self) -> None:
        if _thaw in gc.callbacks:
            gc.callbacks.remove(_thaw)
        if not self._quick:
            return
        added = len(sys.modules) != len(self._modules)
        files = files_of(set(sys.modules) - self._modules if added else ())
        self._own += self._owned(files)
        self._quick = (
            time.process_time() - self._started < SHORT
            and len(sys._current_frames()) == 1
            and not _any_native(files)
            and all(is_only_read(*each) for each in open_files().items() - self._open.items())
        )

    def exit(self, status: int) -> None:
        if not self._quick:
            if self._frozen:
                gc.unfreeze()
            sys.exit(status)
        atexit._run_exitfuncs()
        for module in filter(None, map(sys.modules.get, reversed(self._own))):
            for name, held in reversed(list(vars(module).items())):
                # Imports, functions and classes stay, for the destructors to use.
                if not (name.startswith("__") or issubclass(type(held), (ModuleType, type, type(_thaw)))):
                    vars(module).pop(name, None)
        held = None
        gc.collect()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        if self._native:
            import ctypes

            ctypes.pythonapi.exit(status)  # C's, which runs the libraries' static destructors
        os._exit(status)

"""Runs as each Python of a check starts. It notes that process's uncaught exception and its warnings."""

import atexit
import json
import os
import sys
from typing import Any, Dict, List, Optional, Set

from . import hooks, outside
from .channel import changed_variables, dump_stacks_on_request, exception_report
from .child_pytest import watch_pytest
from .record import note
from .warned import WarningLog

DEPTH = "REPRO_PYTHON_DEPTH"
"""How many Pythons of the command lie above the one that reads it."""


def _ranks_signal(error: BaseException) -> Optional[int]:
    """The signal that ended the process which torchrun blames, if one did."""
    try:
        status = error.get_first_failure()[1].exitcode  # type: ignore[attr-defined]
    except (AttributeError, TypeError, ValueError):
        return None
    return -status if isinstance(status, int) and status < 0 else None


class _Watcher:
    def __init__(self, settings: Dict[str, Any], depth: int) -> None:
        self._settings, self._depth = settings, depth
        self._pid = os.getpid()
        self._noted: Optional[BaseException] = None

    def _note_uncaught(self, error: Optional[BaseException]) -> None:
        if error is None or error is self._noted:
            return
        self._noted = error
        depth = self._depth if os.getpid() == self._pid else self._depth + 1
        try:
            report = exception_report(error, self._settings["top"])
        except Exception:  # noqa: BLE001 (Python must still show the program's own exception)
            return
        note(self._settings["record"], "raised", depth=depth, signal=_ranks_signal(error), report=report)

    def watch_exceptions(self) -> None:
        """Programs replace `sys.excepthook`, often with a hook that aborts. An audit hook runs before it."""
        frame_of, show = sys._getframe, sys.excepthook

        def audit(event: str, arguments: Any) -> None:
            # With a frame above, native code is only printing an exception, and the program goes on.
            if event == "sys.excepthook" and frame_of().f_back is None:
                self._note_uncaught(arguments[2].with_traceback(arguments[3]))

        def note_and_show(kind: Any, error: BaseException, traceback: Any) -> None:
            if frame_of().f_back is None:
                self._note_uncaught(error)
            show(kind, error, traceback)

        if hasattr(sys, "addaudithook"):
            sys.addaudithook(audit)
        else:
            sys.excepthook = note_and_show
            atexit.register(self._note_last_exception)

    def _note_last_exception(self) -> None:
        if "_pytest" not in sys.modules:  # which leaves a failed test's exception there
            self._note_uncaught(getattr(sys, "last_value", None))

    def note_devices(self) -> None:
        changed = changed_variables(self._settings["guarded"])
        if changed:
            note(self._settings["record"], "changed", variables=changed)


def forget_shadowed(names: Set[str], folders: List[str]) -> None:
    """Unload those of our imports for which the program has a module of its own, such as a token.py."""
    script = (getattr(sys, "argv", None) or [""])[0]
    folders = [*folders, ".", os.path.dirname(script)]
    for top in {name.partition(".")[0] for name in names} - {__package__}:
        files = (top + ".py", os.path.join(top, "__init__.py"))
        if any(os.path.isfile(os.path.join(folder, file)) for folder in folders for file in files):
            for name in names:
                if name.partition(".")[0] == top:
                    del sys.modules[name]


def start(path: str) -> None:
    try:
        with open(path) as file:
            settings = json.load(file)
    except OSError:
        return  # the check has ended
    if "script" in settings:
        from . import script_child

        script_child.watch(settings["script"], settings["tests_record"])
        return
    if settings["outside"]:
        outside.watch(settings["outside"])
    record = settings["record"]
    log = WarningLog(record, settings["warnings"])
    log.watch()
    if not settings["is_command"]:
        return
    depth = int(os.environ.get(DEPTH) or 0)
    os.environ[DEPTH] = str(depth + 1)
    dump_stacks_on_request()
    note(record, "started", depth=depth)
    watcher = _Watcher(settings, depth)
    watcher.watch_exceptions()
    atexit.register(watcher.note_devices)
    watch_pytest(record, settings["top"], log)
    hooks.install(settings["after_import"])

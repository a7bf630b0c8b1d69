"""Notes how the tests of a pytest session end, where a command starts one. It suits pytest 3 and newer."""

import os
from typing import Any, Optional

from . import hooks
from .channel import exception_report, unwrapped
from .record import note
from .warned import WarningLog

INSIDE_TEST = "REPRO_INSIDE_TEST"
"""Set once tests are running. A session that a test starts may be meant to fail, so it is not watched."""
MAX_FAILURES = 50


class _Session:
    """A pytest plugin."""

    def __init__(self, record: str, top: str) -> None:
        self._record, self._top = record, top
        self._failures = 0
        self._ran = False
        self._skip: Optional[str] = None

    def note_failure(self, error: BaseException) -> None:
        self._failures += 1
        if self._failures <= MAX_FAILURES:
            note(self._record, "test_failed", report=exception_report(unwrapped(error), self._top))
        elif self._failures == MAX_FAILURES + 1:
            note(self._record, "more_tests_failed")

    def pytest_sessionstart(self) -> None:
        note(self._record, "session_started")

    def pytest_runtest_logstart(self) -> None:
        os.environ[INSIDE_TEST] = "1"

    def pytest_exception_interact(self, call: Any) -> None:
        self.note_failure(call.excinfo.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped and not hasattr(report, "wasxfail"):
            said = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longrepr
            self._skip = self._skip or str(said).replace("Skipped: ", "", 1)[:500]
        elif report.when == "call":
            self._ran = True
        if report.failed and str(report.longrepr).startswith(("[XPASS(strict)]", "Unexpected success")):
            note(self._record, "more_tests_failed")

    def pytest_sessionfinish(self) -> None:
        os.environ.pop(INSIDE_TEST, None)
        note(self._record, "session_finished", ran=self._ran, skip=self._skip)


class _Warnings:
    """A plugin for pytest 6 and newer, which keeps the warnings of tests from Python's own display."""

    def __init__(self, log: WarningLog) -> None:
        self._log = log

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        self._log.add(warning_message)


class _OldWarnings:
    """The same, from pytest 3.8 on."""

    def __init__(self, log: WarningLog) -> None:
        self._log = log

    def pytest_warning_captured(self, warning_message: Any) -> None:
        self._log.add(warning_message)


def watch_pytest(record: str, top: str, log: WarningLog) -> None:
    def join(manager: Any) -> None:
        session = _Session(record, top)
        manager.register(session, "repro-matrix")
        if hasattr(manager.hook, "pytest_warning_recorded"):
            manager.register(_Warnings(log))
        elif hasattr(manager.hook, "pytest_warning_captured"):
            manager.register(_OldWarnings(log))
        else:
            note(record, "warnings_unseen")

    def wrap(module: Any) -> None:
        consider_env, parse = module.PytestPluginManager.consider_env, module.Config.parse

        def join_and_consider_env(manager: Any) -> Any:
            """Every session looks for plugins in the environment, however it was started."""
            if INSIDE_TEST not in os.environ and not manager.get_plugin("repro-matrix"):
                join(manager)
            return consider_env(manager)

        def parse_and_note(config: Any, *arguments: Any, **options: Any) -> Any:
            """The first conftest.py is imported here, and no hook is told that it failed."""
            try:
                return parse(config, *arguments, **options)
            except module.ConftestImportFailure as error:
                session = config.pluginmanager.get_plugin("repro-matrix")
                if session:
                    session.note_failure(error)
                raise

        module.PytestPluginManager.consider_env = join_and_consider_env
        module.Config.parse = parse_and_note

    hooks.after_import("_pytest.config", wrap)

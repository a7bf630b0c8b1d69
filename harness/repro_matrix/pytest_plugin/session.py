"""Puts a matrix in place of pytest's own collection. Under xdist the controller builds, and workers run."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from repro_matrix.errors import ConfigError, ReproError
from repro_matrix.monitor import Monitor
from repro_matrix.pytest_plugin.items import CaseInCell, Check
from repro_matrix.results.check_result import CheckResult
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.on_demand import OnDemandRun, Unit
from repro_matrix.workflows.options import Options, open_matrix

REPEATS = 2
SHARED = "repro_matrix_folder"
NOTHING_RAN = "No check ran, so this run shows nothing. -rs gives the reasons for the skips."


class _Progress(Monitor):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self.terminal = config.pluginmanager.get_plugin("terminalreporter")
        self._quiet = config.get_verbosity() < 0

    def note(self, text: str) -> None:
        if self.terminal:
            with self._guard:
                self.terminal.write_line(text)
                self.terminal.flush()

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        self.checkpoint()
        if not self._quiet:
            self.note(f"{text} ...")
        yield

    def running(self, cell: str) -> AbstractContextManager[None]:
        """Running is pytest's to show."""
        return super().step(cell)


class MatrixSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._path = Path(config.getoption("repro_matrix"))
        self._given: dict[str, str] | None = getattr(config, "workerinput", None)
        self._chosen: dict[tuple[str, str], Unit] = {}
        self._ran = self._nothing_ran = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        config, option = self._config, self._config.getoption
        if self._given:
            self._shared = self._given[SHARED]
        elif config.args_source is pytest.Config.ArgsSource.ARGS:
            raise pytest.UsageError(
                f"--repro-matrix takes no paths, such as {config.args[0]}. Choose with -k."
            )
        else:
            folder = tempfile.TemporaryDirectory(prefix="repro-")
            config.add_cleanup(folder.cleanup)
            self._shared = folder.name
        monitor = _Progress(config)
        options = Options(monitor, option("repro_runtime"), option("repro_interpreter"), repeats=REPEATS)
        filters = Filters(option("repro_profile"), option("repro_cell"))
        try:
            opened = ExitStack()
            config.add_cleanup(opened.close)
            session, plan = opened.enter_context(open_matrix(self._path, filters, options, accepting=True))
            self._run = OnDemandRun(session, plan, options, Path(self._shared))
            if not self._given:
                self._run.list_units()
        except ConfigError as error:
            raise pytest.UsageError(str(error)) from error
        except (ReproError, OSError) as error:
            pytest.exit(str(error), ReproError.exit_status)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[SHARED] = self._shared

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """By unit. Dealt out one by one, a unit's items would have one worker wait for another."""
        from xdist.scheduler import LoadFileScheduling

        return LoadFileScheduling(config, log) if config.getoption("dist") == "load" else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        nodes: list[pytest.Item | pytest.Collector] = [
            CaseInCell.from_parent(collector, path=self._path.absolute(), unit=unit, ask=self._ask)
            for unit in self._run.units()
        ]
        return pytest.CollectReport(collector.nodeid, "passed", None, nodes)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """What -k left out does not run."""
        left: dict[tuple[str, str], set[str]] = {}
        for item in session.items:
            if isinstance(item, Check):
                left.setdefault((item.unit.cell, item.unit.case), set()).add(item.name)
        for unit in self._run.units():
            if names := left.get((unit.cell, unit.case)):
                wanted = tuple(check for check in unit.checks if check in names)
                self._chosen[unit.cell, unit.case] = replace(
                    unit, wanted=() if wanted == unit.checks else wanted
                )

    def _ask(self, unit: Unit, check: str) -> CheckResult | str:
        unit = self._chosen[unit.cell, unit.case]
        with pytest.MonkeyPatch.context() as patch:  # the host runtime would hand these on to the checks
            for name in [name for name in os.environ if name.startswith("PYTEST_XDIST_")]:
                patch.delenv(name)
            answer = self._run.answer(unit, check, list(self._chosen.values()))
        return f"{answer}\nrerun: {self._run.rerun(unit)}" if isinstance(answer, str) else answer

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran |= report.when == "call" and (not report.skipped or hasattr(report, "wasxfail"))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not (session.exitstatus or self._ran or self._given or self._config.getoption("collectonly")):
            session.exitstatus, self._nothing_ran = pytest.ExitCode.NO_TESTS_COLLECTED, True

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._nothing_ran:
            terminalreporter.write_line(NOTHING_RAN, red=True)

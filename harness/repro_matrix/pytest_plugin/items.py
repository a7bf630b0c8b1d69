"""One item for each check in each cell."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from repro_matrix.reports.terminal import printable
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.verdict import Verdict
from repro_matrix.workflows.on_demand import Unit

Ask = Callable[[Unit, str], CheckResult | str]
"""Gives a check's result, or why it has none."""


class CaseInCell(pytest.Collector):
    """Its id stands where a file's would, so pytest shows it on one line and xdist keeps it together."""

    def __init__(self, *, unit: Unit, ask: Ask, **others: Any) -> None:
        name = f"{unit.cell}/{unit.case}"
        super().__init__(name=name, nodeid=name, **others)
        self.unit, self.ask = unit, ask

    def collect(self) -> Iterator["Check"]:
        for check in self.unit.checks:
            yield Check.from_parent(self, name=check, unit=self.unit, ask=self.ask)


class Check(pytest.Item):
    def __init__(self, *, unit: Unit, ask: Ask, **others: Any) -> None:
        super().__init__(**others)
        self.unit, self._ask = unit, ask

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.unit.case} {self.name} on {self.unit.cell}"

    def runtest(self) -> None:
        result = self._ask(self.unit, self.name)
        verdict = Verdict.BROKEN if isinstance(result, str) else result.verdict
        self.user_properties.append(("verdict", str(verdict)))
        if isinstance(result, str):
            pytest.fail(printable(f"{verdict}: {result}"), pytrace=False)
        if verdict is Verdict.SKIPPED:
            pytest.skip(printable(result.reason))
        if verdict is Verdict.REPRODUCED:
            pytest.xfail(printable(result.reason))  # under --runxfail it does nothing, and the item fails
        if verdict is not Verdict.PASSED:
            self.add_report_section("call", "log", printable(result.output))
            lines = [f"{verdict}: {result.reason}", str(result.failure or "")]
            lines += [f"log: {result.log}", f"rerun: {result.rerun}"]
            pytest.fail(printable("\n".join(filter(None, lines))), pytrace=False)

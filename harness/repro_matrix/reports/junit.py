"""A report as JUnit XML, with a suite for each cell."""

# junitparser leaves some of its methods without annotations.
# mypy: allow-untyped-calls

from collections.abc import Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from repro_matrix.reports.digest import by_cell, legible, problem, rate
from repro_matrix.results.check_result import Record
from repro_matrix.results.run_result import Report
from repro_matrix.results.verdict import Verdict

NAME = "repro-matrix"
MAX_MESSAGE = 400
SKIPS = {Verdict.REPRODUCED: "pytest.xfail", Verdict.SKIPPED: "pytest.skip"}
"""pytest's own types, which is how readers of JUnit tell an expected failure from a skip."""


def _outcome(record: Record) -> Skipped | Failure | Error:
    failure = legible(str(record.failure or ""))
    said = [" ".join(filter(None, [record.verdict, rate(record)])), record.reason, failure.partition("\n")[0]]
    message = legible(": ".join(filter(None, said)))[:MAX_MESSAGE]
    outcome: Skipped | Failure | Error
    if record.verdict in SKIPS:
        outcome = Skipped(message, SKIPS[record.verdict])
    else:
        outcome = (Failure if record.verdict.exit_status == 1 else Error)(message, str(record.verdict))
    fields = {"why": record.reason, "failure": failure, "log": record.log, "rerun": record.rerun}
    outcome.text = legible("\n".join(f"{label}: {text}" for label, text in fields.items() if text))
    return outcome


def _case(record: Record) -> TestCase:
    # Some readers drop the suites, and take results with one class and name for reruns of one test.
    case = TestCase(legible(record.check), legible(f"{record.cell}/{record.case}"), round(record.seconds, 3))
    if record.verdict is not Verdict.PASSED:
        case.result = [_outcome(record)]
        if record.output:
            case.system_out = legible(record.output)
    return case


def _suite(cell: str, records: Sequence[Record]) -> TestSuite:
    suite = TestSuite(legible(cell))
    first = next((record for record in records if record.python), records[0])
    facts = {
        "runtime": first.runtime,
        "device": first.device.name,
        "emulated": "true" * first.device.emulated,
        "image": first.image,
        "python": first.python,
        **{f"package.{name}": version for name, version in first.packages.items()},
    }
    for name, value in facts.items():
        if value:
            suite.add_property(legible(name), legible(value))
    suite.add_testcases([_case(record) for record in records])
    return suite


def _whole_run(message: str) -> TestSuite:
    case, error = TestCase("run", NAME, 0), Error(message[:MAX_MESSAGE], "incomplete")
    error.text = message
    case.result = [error]
    suite = TestSuite(NAME)
    suite.add_testcase(case)
    return suite


def junit(report: Report) -> str:
    suites = [_whole_run(legible(message))] if (message := problem(report)) else []
    suites += [_suite(cell, records) for cell, records in by_cell(report.records).items()]
    document = JUnitXml(NAME)
    for suite in suites:
        suite.timestamp = report.started.removesuffix("Z")  # JUnit's schema allows no zone
    document.extend(suites)  # `add_testsuite` compares each with all before it
    document.update_statistics()
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document.tostring().decode()}\n'

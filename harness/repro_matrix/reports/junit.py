"""A report as JUnit XML, with a suite for each cell."""

# junitparser leaves some of its methods without annotations.
# mypy: allow-untyped-calls

from collections.abc import Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from repro_matrix.reports.digest import by_cell, legible, problem, rate
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

NAME = "repro-matrix"
MAX_MESSAGE = 400
SKIPS = {Verdict.REPRODUCED: "pytest.xfail", Verdict.SKIPPED: "pytest.skip"}
"""pytest's own types, which is how readers of JUnit tell an expected failure from a skip."""


def _outcome(result: CheckResult) -> Skipped | Failure | Error:
    failure = legible(str(result.failure or ""))
    said = [" ".join(filter(None, [result.verdict, rate(result)])), result.reason, failure.partition("\n")[0]]
    message = legible(": ".join(filter(None, said)))[:MAX_MESSAGE]
    outcome: Skipped | Failure | Error
    if result.verdict in SKIPS:
        outcome = Skipped(message, SKIPS[result.verdict])
    else:
        outcome = (Failure if result.verdict.exit_status == 1 else Error)(message, str(result.verdict))
    fields = {"why": result.reason, "failure": failure, "log": result.log, "rerun": result.rerun}
    outcome.text = legible("\n".join(f"{label}: {text}" for label, text in fields.items() if text))
    return outcome


def _case(result: CheckResult) -> TestCase:
    # Some readers drop the suites, and take results with one class and name for reruns of one test.
    case = TestCase(legible(result.check), legible(f"{result.cell}/{result.case}"), round(result.seconds, 3))
    if result.verdict is not Verdict.PASSED:
        case.result = [_outcome(result)]
        if result.output:
            case.system_out = legible(result.output)
    return case


def _suite(cell: str, results: Sequence[CheckResult]) -> TestSuite:
    suite = TestSuite(legible(cell))
    first = next((result for result in results if result.python), results[0])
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
    suite.add_testcases([_case(result) for result in results])
    return suite


def _whole_run(message: str) -> TestSuite:
    case, error = TestCase("run", NAME, 0), Error(message[:MAX_MESSAGE], "incomplete")
    error.text = message
    case.result = [error]
    suite = TestSuite(NAME)
    suite.add_testcase(case)
    return suite


def junit(report: RunResult) -> str:
    suites = [_whole_run(legible(message))] if (message := problem(report)) else []
    suites += [_suite(cell, results) for cell, results in by_cell(report.results).items()]
    document = JUnitXml(NAME)
    for suite in suites:
        suite.timestamp = report.started.removesuffix("Z")  # JUnit's schema allows no zone
    document.extend(suites)  # `add_testsuite` compares each with all before it
    document.update_statistics()
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document.tostring().decode()}\n'

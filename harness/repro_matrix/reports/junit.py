"""A report as JUnit XML, with a suite for each cell."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from xml.sax.saxutils import escape

from repro_matrix.reports.digest import by_cell, counts, legible, problem, rate
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

NAME = "repro-matrix"
MAX_MESSAGE = 400
SKIPS = {Verdict.REPRODUCED: "pytest.xfail", Verdict.SKIPPED: "pytest.skip"}
"""pytest's own types, which is how readers of JUnit tell an expected failure from a skip."""
IN_ATTRIBUTES = {'"': "&quot;", "\n": "&#10;", "\t": "&#09;"}


@dataclass(frozen=True)
class _Suite:
    name: str
    content: str
    tags: Counter[str]
    """How many of its cases have each `_tag`."""
    seconds: float


@lru_cache(maxsize=2**14)  # every cell repeats the names of the checks
def _quoted(text: str) -> str:
    return f'"{escape(legible(text), IN_ATTRIBUTES)}"'


def _text(text: str) -> str:
    return escape(legible(text))


def _element(tag: str, content: str = "", **attributes: object) -> str:
    """`content` is XML already. A tree of objects would take several times as long to write."""
    start = tag + "".join(f" {name}={_quoted(str(value))}" for name, value in attributes.items())
    return f"<{start}>{content}</{tag}>" if content else f"<{start} />"


def _tag(verdict: Verdict) -> str:
    return "skipped" if verdict in SKIPS else {0: "passed", 1: "failure", 3: "error"}[verdict.exit_status]


def _outcome(result: CheckResult) -> str:
    failure = legible(str(result.failure or ""))
    said = [" ".join(filter(None, [result.verdict, rate(result)])), result.reason, failure.partition("\n")[0]]
    message = legible(": ".join(filter(None, said)))[:MAX_MESSAGE]
    fields = {"why": result.reason, "failure": failure, "log": result.log, "rerun": result.rerun}
    details = _text("\n".join(f"{label}: {text}" for label, text in fields.items() if text))
    kind = SKIPS.get(result.verdict, result.verdict)
    output = _element("system-out", _text(result.output)) if result.output else ""
    return _element(_tag(result.verdict), details, message=message, type=kind) + output


def _case(result: CheckResult, seconds: float) -> str:
    # Some readers drop the suites, and take results with one class and name for reruns of one test.
    name, group = _quoted(result.check), _quoted(f"{result.cell}/{result.case}")
    start = f'testcase name={name} classname={group} time="{seconds}"'
    return f"<{start} />" if result.verdict is Verdict.PASSED else f"<{start}>{_outcome(result)}</testcase>"


def _properties(results: Sequence[CheckResult]) -> str:
    first = next((result for result in results if result.python), results[0])
    facts = {
        "runtime": first.runtime,
        "device": first.device.name,
        "emulated": "true" * first.device.emulated,
        "image": first.image,
        "python": first.python,
        **{f"package.{name}": version for name, version in first.packages.items()},
    }
    found = "".join(_element("property", name=name, value=value) for name, value in facts.items() if value)
    return found and _element("properties", found)


def _suite(cell: str, results: Sequence[CheckResult]) -> _Suite:
    seconds = [round(float(result.seconds), 3) for result in results]
    tags: Counter[str] = Counter()
    for verdict, count in counts(results).items():
        tags[_tag(verdict)] += count
    return _Suite(cell, _properties(results) + "".join(map(_case, results, seconds)), tags, sum(seconds))


def _whole_run(message: str) -> _Suite:
    error = _element("error", _text(message), message=message[:MAX_MESSAGE], type="incomplete")
    case = _element("testcase", error, name="run", classname=NAME, time=0.0)
    return _Suite(NAME, case, Counter(error=1), 0.0)


def _totals(*suites: _Suite) -> Mapping[str, float]:
    tags = sum((suite.tags for suite in suites), Counter[str]())
    return {
        "tests": tags.total(),
        "errors": tags["error"],
        "failures": tags["failure"],
        "skipped": tags["skipped"],
        "time": round(sum(round(suite.seconds, 3) for suite in suites), 3),
    }


def junit(report: RunResult) -> str:
    suites = [_whole_run(legible(message))] if (message := problem(report)) else []
    suites += [_suite(cell, results) for cell, results in by_cell(report.results).items()]
    started = report.started.removesuffix("Z")  # JUnit's schema allows no zone
    content = "".join(
        _element("testsuite", suite.content, name=suite.name, **_totals(suite), timestamp=started)
        for suite in suites
    )
    document = _element("testsuites", content, name=NAME, **_totals(*suites))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'

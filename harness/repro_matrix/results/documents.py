"""Results as JSON. Its names are a promise: add to them, but never rename one."""

import json
import math
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from repro_matrix.results.check_result import CheckResult, DeviceSummary
from repro_matrix.results.news_document import news_document
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import RunResult

Document = dict[str, Any]

JSON_ENDING = ',\n  "written_by": "repro-matrix"\n}\n'
MARKUP_ENDING = "\n<!-- Written by repro-matrix. -->\n"
"""Every report ends in one of these, by which a shard tells it from the user's own files."""

RESULT_FIELDS = [field.name for field in fields(CheckResult)]
DEVICE_FIELDS = [field.name for field in fields(DeviceSummary)]


def dumps(document: Document) -> str:
    """A result a line: Python indents several times slower than it writes."""

    def part(key: str, value: object) -> str:
        if key == "results" and isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value, indent=2).replace("\n", "\n  ")

    lines = (f'  "{key}": {part(key, value)}' for key, value in {"schema": 1, **document}.items())
    return "{\n" + ",\n".join(lines) + JSON_ENDING


def failure_document(failure: Failure | None) -> Document | None:
    return dict(vars(failure)) if failure else None


def _value(value: Value) -> Document:
    """JSON has no NaN or infinity."""
    return {"shape": value.shape, "numbers": [n if math.isfinite(n) else str(n) for n in value.numbers]}


def result_document(result: CheckResult) -> Document:
    return {name: getattr(result, name) for name in RESULT_FIELDS} | {
        "device": {name: getattr(result.device, name) for name in DEVICE_FIELDS},
        "failure": failure_document(result.failure),
        "later_failures": list(map(failure_document, result.later_failures)),
        "values": {name: _value(value) for name, value in result.values.items()},
        "tolerances": {name: asdict(tolerance) for name, tolerance in result.tolerances.items()},
    }


def run_document(report: RunResult) -> Document:
    return {
        "id": report.id,
        "started": report.started,
        "exit_status": report.exit_status,
        **({"error": {"message": report.error}} if report.error else {}),
        "strict": report.strict,
        "shard": report.shard and asdict(report.shard),
        "scope": report.scope and asdict(report.scope),
        "unsuited": report.unsuited,
        "news": news_document(report.news),
        "results": list(map(result_document, report.results)),
    }


@cache
def _results() -> TypeAdapter[list[CheckResult]]:
    return TypeAdapter(list[CheckResult])


def results_from(text: str) -> list[CheckResult]:
    return _results().validate_python(json.loads(text))

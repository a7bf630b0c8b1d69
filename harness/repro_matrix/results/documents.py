"""Results as JSON. Its names are a promise: add to them, but never rename one."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from functools import cache
from json.encoder import encode_basestring_ascii as quoted
from pathlib import Path
from typing import Any

from more_itertools import chunked
from pydantic import TypeAdapter

from repro_matrix.results.check_result import OWN_FIELDS, CheckResult, DeviceSummary, stretches
from repro_matrix.results.news_document import news_document
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import RunResult

Document = dict[str, Any]

JSON_ENDING = ',\n  "written_by": "repro-matrix"\n}\n'
MARKUP_ENDING = "\n<!-- Written by repro-matrix. -->\n"
"""Every report ends in one of these, by which a shard tells it from the user's own files."""

RESULT_FIELDS = [field.name for field in fields(CheckResult)]
DEVICE_FIELDS = [field.name for field in fields(DeviceSummary)]
LINES_PER_PIECE = 50


def pieces(document: Document) -> Iterator[str]:
    """Its JSON, in pieces that never split a string. A large run's would fill the memory as one."""
    yield "{"
    for position, (key, value) in enumerate({"schema": 1, **document}.items()):
        yield f'{"," if position else ""}\n  "{key}": '
        if key == "results" and value and isinstance(value, list):
            is_run = isinstance(value[0], CheckResult)
            yield from _list_of(_result_lines(value) if is_run else map(json.dumps, value))
        else:
            yield json.dumps(value, indent=2).replace("\n", "\n  ")
    yield JSON_ENDING


def dumps(document: Document) -> str:
    return "".join(pieces(document))


def write_json(path: Path, document: Document) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(pieces(document))


def _list_of(lines: Iterable[str]) -> Iterator[str]:
    """An entry a line: Python indents several times slower than it writes."""
    before = "[\n    "
    for batch in chunked(lines, LINES_PER_PIECE):
        yield before
        yield ",\n    ".join(batch)
        before = ",\n    "
    yield "\n  ]"


def _result_lines(results: Iterable[CheckResult]) -> Iterator[str]:
    """The JSON of each one's `result_document`. What a stretch has in common is encoded once."""
    for stretch in stretches(results):
        common = result_document(stretch[0])
        for name in OWN_FIELDS:
            del common[name]
        place = f'"cell": {quoted(common.pop("cell"))}, "case": {quoted(common.pop("case"))}'
        rest = json.dumps(common)[1:-1]
        for result in stretch:
            yield (
                f'{{{place}, "check": {quoted(result.check)}, {rest}, "seconds": {result.seconds}, '
                f'"log": {quoted(result.log)}, "output": {quoted(result.output)}, '
                f'"rerun": {quoted(result.rerun)}}}'
            )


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
    """Its results stay as they are, for `pieces` to encode."""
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
        "results": list(report.results),
    }


@cache
def _results() -> TypeAdapter[list[CheckResult]]:
    return TypeAdapter(list[CheckResult])


def results_from(text: str) -> list[CheckResult]:
    return _results().validate_python(json.loads(text), context={})

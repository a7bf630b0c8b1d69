"""Results as JSON. Its names are a promise: add to them, but never rename one."""

import json
import math
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from repro_matrix.results.check_result import DeviceRecord, Record
from repro_matrix.results.news_document import news_document
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import Report
from repro_matrix.spec.device import Device

Document = dict[str, Any]


RECORD_FIELDS = [field.name for field in fields(Record)]


def dumps(document: Document) -> str:
    """A result a line: Python indents several times slower than it writes."""

    def part(key: str, value: object) -> str:
        if key == "results" and isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value, indent=2).replace("\n", "\n  ")

    lines = (f'  "{key}": {part(key, value)}' for key, value in {"schema": 1, **document}.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def device_document(device: Device | DeviceRecord) -> Document:
    return {"name": device.name, "kind": device.kind, "count": device.count, "emulated": device.emulated}


def failure_document(failure: Failure | None) -> Document | None:
    if failure is None:
        return None
    return {"kind": failure.kind, "type": failure.type, "message": failure.message, "signal": failure.signal}


def _value(value: Value) -> Document:
    """JSON has no NaN or infinity."""
    return {"shape": value.shape, "numbers": [n if math.isfinite(n) else str(n) for n in value.numbers]}


def record_document(record: Record) -> Document:
    return {name: getattr(record, name) for name in RECORD_FIELDS} | {
        "device": device_document(record.device),
        "failure": failure_document(record.failure),
        "values": {name: _value(value) for name, value in record.values.items()},
        "tolerances": {name: asdict(tolerance) for name, tolerance in record.tolerances.items()},
    }


def report_document(report: Report) -> Document:
    return {
        "id": report.id,
        "started": report.started,
        "exit_status": report.exit_status,
        **({"error": {"message": report.error}} if report.error else {}),
        "strict": report.strict,
        "shard": report.shard and asdict(report.shard),
        "unsuited": report.unsuited,
        "news": news_document(report.news),
        "results": list(map(record_document, report.records)),
    }


@cache
def _records() -> TypeAdapter[list[Record]]:
    return TypeAdapter(list[Record])


def records_from(text: str) -> list[Record]:
    return _records().validate_python(json.loads(text))

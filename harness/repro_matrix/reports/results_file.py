"""Reads back the JSON that `run` wrote, in this release or an earlier one."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from repro_matrix.errors import ConfigError
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.news import News
from repro_matrix.results.news_document import StoredNews
from repro_matrix.results.run_result import RunResult, Scope, Shard, timestamp
from repro_matrix.results.verdict import exit_status
from repro_matrix.spec.document import Items
from repro_matrix.spec.text import read_bytes

MAX_BYTES = 2 * 2**30
REMEDY = "Give a file that `repro run --json` wrote."


class _Error(BaseModel):
    message: str


class _Results(BaseModel):
    results: Items[CheckResult] = Field(default_factory=list)
    id: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    started: datetime | None = None
    exit_status: Annotated[int, Field(ge=0, le=3)] = 0
    strict: bool = False
    error: _Error | None = None
    unsuited: Items[str] = Field(default_factory=list)
    shard: Shard | None = None
    scope: Scope | None = None
    news: StoredNews | None = None


def _loads(data: bytes) -> Any:
    """pydantic's parser is quicker, and shares equal strings. Python's also takes UTF-16 and surrogates."""
    try:
        return from_json(data)
    except ValueError:
        return json.loads(data)


def _parsed(path: Path) -> tuple[dict[str, Any], bytes]:
    data = read_bytes(path, MAX_BYTES)
    try:
        document = _loads(data)
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}:{error.lineno}: not valid JSON: {error.msg}. {REMEDY}") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: is nested more deeply than Python can read. {REMEDY}") from error
    except ValueError as error:
        raise ConfigError(f"{path}: is not JSON text. {REMEDY}") from error
    if not isinstance(document, dict) or "schema" not in document or not {"results", "error"} & set(document):
        raise ConfigError(f"{path}: holds no results. {REMEDY}")
    if document["schema"] != 1:
        raise ConfigError(f"{path}: this release reads schema 1 only. Upgrade repro-matrix.")
    return document, data


def read_report(path: Path) -> RunResult:
    """The status is worked out anew, so that no file can say 0 beside a failure."""
    document, data = _parsed(path)
    try:
        read = _Results.model_validate(document, context={})
        news = read.news.about(read.results) if read.news else News()
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise ConfigError(
            f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}. {REMEDY}"
        ) from invalid
    except KeyError as error:
        raise ConfigError(f"{path}: news: does not fit its results ({error!r}). {REMEDY}") from error
    try:
        started = timestamp(read.started or datetime.fromtimestamp(path.stat().st_mtime, UTC))
    except OverflowError as error:
        raise ConfigError(f"{path}: started: {error}. {REMEDY}") from error
    idle = read.shard and not read.shard.cells
    status = 0 if idle else exit_status((r.verdict for r in read.results), strict=read.strict)
    if read.error:
        status = 2 if read.exit_status == 2 else status or 3
    return RunResult(
        read.id or hashlib.sha256(data).hexdigest()[:16],
        started,
        read.results,
        status,
        read.error.message if read.error else "",
        news,
        unsuited=read.unsuited,
        strict=read.strict,
        shard=read.shard,
        scope=read.scope,
    )

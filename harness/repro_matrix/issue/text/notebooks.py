"""A Jupyter notebook as a report: its text, and each code cell as a session with its stored outputs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.cleanup import MAX_BYTES, MAX_LINES, too_large
from repro_matrix.spec.text import decode

MAX_NOTEBOOK = 16 * 2**20
"""Most of a notebook's size is its pictures, which are not read."""
MAX_OUTPUT_LINES = 400
CELL = "notebook-cell"
"""What follows the marks of a code cell's fence."""
MARKS = "`" * 12

Text = str | list[str]


class _Output(BaseModel):
    output_type: str = ""
    text: Text = ""
    data: dict[str, Any] = Field(default_factory=dict)
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = Field(default_factory=list)


class _Cell(BaseModel):
    cell_type: str
    source: Text = ""
    outputs: list[_Output] = Field(default_factory=list)


class _Notebook(BaseModel):
    cells: list[_Cell]
    metadata: dict[str, Any] = Field(default_factory=dict)


def is_notebook(name: str, data: bytes) -> bool:
    return name.lower().endswith(".ipynb") or re.match(rb'\s{0,9}\{\s{0,9}"cells"\s{0,9}:', data) is not None


def _lines(text: object) -> list[str]:
    return ("".join(map(str, text)) if isinstance(text, list) else str(text)).splitlines()


def _stored(output: _Output) -> list[str]:
    if output.output_type == "error":
        lines = _lines("\n".join(output.traceback)) or [f"{output.ename}: {output.evalue}"]
    elif any(kind.startswith("image/") for kind in output.data):
        lines = []
    else:
        lines = _lines(output.text or output.data.get("text/plain", ""))
    return lines[-MAX_OUTPUT_LINES:]


def _code_cell(cell: _Cell) -> Iterator[str]:
    source = _lines("\n".join(_lines(cell.source)).strip("\n"))
    if not source:
        return
    if re.match(r"%%(write)?file |%%(ba)?sh\b", source[0]):
        yield from (f"{MARKS}sh", *source, MARKS)
        return
    if shell := [f"$ {line[1:]}" for line in source if line.startswith(("!", "%pip ", "%conda "))]:
        yield from (f"{MARKS}sh", *shell, MARKS, "")
    yield from (MARKS + CELL, f"In [1]: {source[0]}", *(f"   ...: {line}" for line in source[1:]))
    if not any(re.match(r"[!%](pip|conda|apt)", line) for line in source):
        yield from (line for output in cell.outputs for line in _stored(output))
    yield MARKS


def _load(data: bytes, place: str) -> _Notebook:
    if len(data) > MAX_NOTEBOOK:
        raise ConfigError(
            f"{place}: a notebook may hold {MAX_NOTEBOOK >> 20} MiB, and this has more. Clear its pictures."
        )
    remedy = "Open it in Jupyter and save it again."
    try:
        return _Notebook.model_validate(json.loads(decode(data, place, "replace")))
    except json.JSONDecodeError as error:
        raise ConfigError(f"{place}:{error.lineno}: is not a notebook: {error.msg}. {remedy}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top level"
        raise ConfigError(
            f"{place}: is not a notebook of format 4: {where}: {first['msg']}. {remedy}"
        ) from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{place}: is not a notebook: its JSON cannot be read. {remedy}") from error


def as_markdown(data: bytes, place: str) -> str:
    notebook = _load(data, place)
    language = notebook.metadata.get("language_info")
    language = language if isinstance(language, dict) else {}
    if language.get("name", "python") != "python":
        raise ConfigError(f"{place}: is a notebook in {language['name']!s:.40}. Only Python can be run.")
    lines: list[str] = []
    for cell in notebook.cells:
        lines += [*(_code_cell(cell) if cell.cell_type == "code" else _lines(cell.source)), ""]
    if re.fullmatch(r"\d\.\d{1,2}\.\d{1,2}", str(language.get("version"))):
        lines += ["## The notebook's kernel", "", f"Python {language['version']}"]
    text = "\n".join(lines)
    if len(text) > MAX_BYTES or len(lines) > MAX_LINES:
        raise too_large(place)
    return text

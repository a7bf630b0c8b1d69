"""A YAML file checked against a model, with errors that name the line."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.spec import yaml_text
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.text import read_text

T = TypeVar("T")

EXPECTED = {
    "string_type": "one value, not a list or a mapping",
    "dict_type": "a mapping of `name: value` lines",
    "model_type": "a mapping of `key: value` lines",
    "list_type": "a list",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
}


class Model(BaseModel):
    """Refuses unknown keys, and takes a key with no value as absent."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        for key in data:
            if key not in cls.model_fields:
                context = {"key": key, "advice": did_you_mean(key, cls.model_fields, show=20)}
                raise PydanticCustomError("unknown_key", "unknown key '{key}'. {advice}", context)
        return {key: value for key, value in data.items() if value is not None}


M = TypeVar("M", bound=Model)


def _size(text: object) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt])(?:i?b)?", str(text).strip().lower())
    if not found or not float(found[1]):
        raise ValueError(f"'{text}' is not a size. Write it with a unit, as 512MiB or 2GiB.")
    return int(float(found[1]) * 1024 ** ("kmgt".index(found[2]) + 1))


def seconds(text: object) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h)?", str(text).strip().lower())
    if not found or not float(found[1]):
        raise ValueError(f"'{text}' is not a duration. Write it as 90, 90s, 5m or 1h.")
    return float(found[1]) * {"m": 60, "min": 60, "h": 3600}.get(found[2], 1)


def matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"'{text}' is not {what}.")
        return text

    return AfterValidator(check)


Size = Annotated[int, BeforeValidator(_size)]
Seconds = Annotated[float, BeforeValidator(seconds)]
Items = Annotated[list[T], Field(fail_fast=True)]
"""A list that is checked only as far as its first fault. Describing a million would take gigabytes."""
Many = Annotated[Items[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
Text = Annotated[
    str, BeforeValidator(lambda value: "" if value is None else value), matching("[^\0]*", "text")
]
Name = Annotated[str, matching(r"\w[\w.+-]*", "a usable name. Use letters, digits, '.', '_' and '-'")]
Variables = dict[Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")], Text]


@dataclass(frozen=True)
class Document:
    path: Path
    root: yaml_text.Node

    @classmethod
    def read(cls, path: Path) -> "Document":
        with within_limits(path):
            document = cls(path, yaml_text.parse(read_text(path), path))
        fields = document.root.value
        # Checked first: a later format will have keys that this release would call misspelt.
        if isinstance(fields, dict) and "version" in fields and fields["version"].value not in ("1", "1.0"):
            message = "this release reads format version 1 only. Write `version: 1`, or upgrade repro-matrix."
            raise document.error(("version",), message)
        return document

    def place(self, *location: str | int) -> str:
        line, dotted = self.root.find(location)
        return f"{self.path}:{line}: {dotted}" if dotted else f"{self.path}:{line}"

    def error(self, location: yaml_text.Location, message: str) -> ConfigError:
        return ConfigError(f"{self.place(*location)}: {message}")

    def validate(self, model: type[M]) -> M:
        try:
            with within_limits(self.path):
                return model.model_validate(self.root.plain())
        except ValidationError as invalid:
            raise self._explain(invalid.errors()[0]) from invalid

    def _explain(self, problem: ErrorDetails) -> ConfigError:
        location, kind = problem["loc"], problem["type"]
        if kind == "unknown_key":
            return self.error((*location, problem["ctx"]["key"]), problem["msg"])
        if kind == "missing":
            return self.error(location, f"the key '{location[-1]}' is missing. Add it.")
        if kind == "value_error":
            return self.error(location, str(problem["ctx"]["error"]))
        if kind == "too_short":
            return self.error(location, "is empty. Give it at least one entry.")
        found = problem["input"]
        got = f", but found '{found}'" if isinstance(found, str) else ""
        if found is None:
            return self.error(location, "has no value. Give it one, or remove it.")
        expected = EXPECTED.get(kind, problem["msg"].removeprefix("Input should be "))
        return self.error(location, f"expected {expected}{got}.")

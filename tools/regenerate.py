"""Writes the files that follow from others: the JSON Schemas, the action, and this repository's workflows.

Run it after changing a model in spec/, or a template in exports/starter/. A test fails until you do.
"""

import inspect
import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from repro_matrix.exports.json_schema import schema_path
from repro_matrix.exports.starter.github import github_files
from repro_matrix.spec.case import CaseModel
from repro_matrix.spec.matrix_schema import MatrixModel

ROOT = Path(__file__).parents[1]
SCALAR = ["string", "number", "boolean"]


class AsTyped(GenerateJsonSchema):
    """Describes a file as an editor parses it, where 3.10 is a number. Our own reader sees only text."""

    def field_title_should_be_set(self, schema):
        return False

    def str_schema(self, schema):
        return super().str_schema(schema) | {"type": SCALAR}

    def function_after_schema(self, schema):
        found = super().function_after_schema(schema)
        check = schema["function"]["function"]
        pattern = inspect.isfunction(check) and inspect.getclosurevars(check).nonlocals.get("pattern")
        return found | {"pattern": f"^(?:{pattern})$"} if pattern and "\0" not in pattern else found

    def function_before_schema(self, schema):
        """Each takes a shorter spelling than its type's. Which, is found by trying."""
        found = super().function_before_schema(schema)
        convert, inner = schema["function"]["function"], schema["schema"]["type"]
        if inner == "list":
            return {"anyOf": [found["items"], found]}
        if inner in ("int", "float"):  # with a unit
            return {"type": ["string", "number"]}
        if inner == "str":
            return found | {"type": [*SCALAR, "null"]}
        if "$ref" in found and isinstance(convert("word"), dict):
            return {"anyOf": [{"type": "string"}, found]}
        return found

    def dict_schema(self, schema):
        found = super().dict_schema(schema)
        keys = self.generate_inner(schema["keys_schema"]) if "keys_schema" in schema else {}
        values = found.pop("patternProperties", {})
        if values:
            found["additionalProperties"] = next(iter(values.values()))
        found.pop("propertyNames", None)
        return found | ({"propertyNames": {"pattern": keys["pattern"]}} if "pattern" in keys else {})

    def default_schema(self, schema):
        """A key with no value counts as absent. Defaults are left out: they are in bytes and seconds."""
        inner = schema["schema"]
        found = self.generate_inner(inner["schema"] if inner["type"] == "nullable" else inner)
        found.pop("ge", None)  # a size's least, in bytes
        if "anyOf" in found:
            return found | {"anyOf": [*found["anyOf"], {"type": "null"}]}
        return {"anyOf": [found, {"type": "null"}]}

    def model_schema(self, schema):
        found = super().model_schema(schema)
        found.pop("title", None)
        return found if "required" in found else found | {"type": ["object", "null"]}


def schema_of(kind, model):
    body = model.model_json_schema(schema_generator=AsTyped, ref_template="#/definitions/{model}")
    body["properties"]["version"] = {"enum": [1, "1", "1.0"]}
    head = {
        "$comment": f"Written by repro-matrix. `repro export schema {kind}` prints the installed release's.",
        "$schema": "http://json-schema.org/draft-07/schema#",  # the newest that every editor reads
        "title": f"repro-matrix {kind}.yaml",
    }
    definitions = body.pop("$defs")
    return head | body | {"definitions": definitions}


def _dumps(value, depth=0):
    """A line to a key of the YAML file, so that a diff shows what changed."""
    flat = json.dumps(value)
    if not isinstance(value, dict) or (depth and "properties" not in flat and depth in (2, 4)):
        return flat
    lines = [f"{'  ' * (depth + 1)}{json.dumps(k)}: {_dumps(v, depth + 1)}" for k, v in value.items()]
    return "{\n" + ",\n".join(lines) + "\n" + "  " * depth + "}"


def generated():
    schemas = {
        ROOT / "harness/repro_matrix/exports/schemas" / schema_path(kind).name: _dumps(schema_of(kind, model))
        + "\n"
        for kind, model in (("matrix", MatrixModel), ("case", CaseModel))
    }
    return schemas | {
        ROOT / name: text for name, text in github_files("", "${{ github.action_path }}").items()
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

"""The JSON Schemas for editors. tools/regenerate.py writes them from the models in spec/."""

from pathlib import Path

from repro_matrix.exports.target import signed

FOLDER = Path(__file__).parent / "schemas"
KINDS = ("matrix", "case")
SIGNATURE = '{\n  "$comment": "Written by repro-matrix.'


def schema_path(kind: str) -> Path:
    return FOLDER / f"{kind}.schema.json"


is_schema = signed(SIGNATURE)

"""The JSON Schemas for editors. tools/regenerate.py writes them from the models in spec/."""

from pathlib import Path

FOLDER = Path(__file__).parent / "schemas"
KINDS = ("matrix", "case")
SIGNATURE = '{\n  "$comment": "Written by repro-matrix.'


def schema_path(kind: str) -> Path:
    return FOLDER / f"{kind}.schema.json"


def is_schema(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode()

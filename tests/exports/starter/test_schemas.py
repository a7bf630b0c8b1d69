import json
import re
import runpy

import pytest
import yaml
from jsonschema import Draft7Validator

from repro_matrix.errors import ConfigError
from repro_matrix.exports.json_schema import schema_path
from repro_matrix.exports.starter.texts import EXAMPLE_CASE
from repro_matrix.spec.case import CaseModel
from repro_matrix.spec.document import Document
from repro_matrix.spec.matrix_schema import MatrixModel
from support.cli import ROOT

MODELS = {"matrix": MatrixModel, "case": CaseModel}


class AsAnEditorReads(yaml.SafeLoader):
    """YAML 1.2 has no dates, and takes 1e-4 as a number."""


AsAnEditorReads.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_scalar)
AsAnEditorReads.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+e-?\d+$"), "0123456789")


def complaints(kind, text):
    schema = json.loads(schema_path(kind).read_text())
    Draft7Validator.check_schema(schema)
    return [error.message for error in Draft7Validator(schema).iter_errors(yaml.load(text, AsAnEditorReads))]


def we_take(kind, text, folder):
    (folder / "file.yaml").write_text(text)
    try:
        return bool(Document.read(folder / "file.yaml").validate(MODELS[kind]))
    except ConfigError:
        return False


def test_generated_files_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/regenerate.py"))["generated"]()
    stale = [str(path) for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run `python tools/regenerate.py`"


def test_the_shipped_files_and_the_docs_examples_are_valid():
    pages = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    examples = re.findall(r"(?ms)^```yaml\n(.*?)^```", pages)
    matrices = [text for text in examples if re.search(r"(?m)^environments:", text)]
    cases = [text for text in examples if re.search(r"(?m)^(checks|tolerances):", text)]
    assert matrices
    assert cases
    for text in [*matrices, (ROOT / "matrix.yaml").read_text()]:
        assert complaints("matrix", text) == []
    uncommented = re.sub(r"(?m)^# (?=checks| )", "", EXAMPLE_CASE)
    for text in [*cases, uncommented, *(path.read_text() for path in ROOT.glob("cases/*/case.yaml"))]:
        assert complaints("case", text) == []


@pytest.mark.parametrize(
    ("kind", "text", "valid"),
    [
        ("matrix", "environments: {e: }", True),
        ("matrix", "environments: {e: {python: 3.10, packages: {a: [1, 2.0, latest], b: }, apt: g++}}", True),
        (
            "matrix",
            "environments: {e: {as_of: 2022-05-26, env: {A: 1, B: true}, limits: {timeout: 5m}}}",
            True,
        ),
        ("matrix", "environments: {e: {devices: }}\nexclude: {device: [cpu, {count: 2}]}", True),
        ("matrix", "version: 2\nenvironments: {e: }", False),
        ("matrix", "version: 1", False),
        ("matrix", "environments: {}", False),
        ("matrix", "environments: {a b: }", False),
        ("matrix", "environments: {e: {pakages: {a: 1}}}", False),
        ("matrix", "environments: {e: {packages: [a]}}", False),
        ("matrix", "environments: {e: {packages: {a: []}}}", False),
        ("matrix", "environments: {e: {devices: []}}", False),
        ("matrix", "environments: {e: {index: ftp.example.com}}", False),
        ("matrix", "environments: {e: {network: maybe}}", False),
        ("matrix", "environments: {e: }\ndevices: {d: {kind: tpu}}", False),
        ("case", "", True),
        (
            "case",
            "timeout: 90\nchecks: {repro.py: {expect: {fails: [{signal: SIGSEGV}, {oom: true}]}}}",
            True,
        ),
        ("case", "isolation: module", False),
        ("case", "env: {1A: x}", False),
        ("case", "checks: {repro.py: {expect: [{fail: {type: KeyError}}]}}", False),
    ],
)
def test_the_schema_and_the_reader_agree(tmp_path, kind, text, valid):
    assert we_take(kind, text, tmp_path) == valid
    assert (complaints(kind, text) == []) == valid


def test_a_schema_replaces_only_an_earlier_one(repro):
    repro.program += ["export"]
    for kind in MODELS:
        assert repro("schema", kind, "-o", "schema.json").status == 0
        assert (repro.folder / "schema.json").read_text() == schema_path(kind).read_text()
    repro.write("mine.json", "{}")
    assert repro("schema", "case", "-o", "mine.json").status == 2

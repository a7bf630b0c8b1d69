"""A results file, written and read back."""

import json
from dataclasses import fields, replace

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.reports.results_file import read_report
from repro_matrix.results.check_result import CheckResult, Tolerance
from repro_matrix.results.documents import dumps, result_document, run_document
from repro_matrix.results.observation import Value
from support.runs import UNPRINTABLE, failed, record, report, third_night


def written(folder, run, encoding="utf-8"):
    path = folder / "results.json"
    path.write_text(dumps(run_document(run)), encoding)
    return path


def test_neighbours_keep_every_field_in_which_they_differ():
    plain = record("a")
    text_fields = [each.name for each in fields(CheckResult) if isinstance(getattr(plain, each.name), str)]
    others = [
        *(replace(plain, **{name: f'other "{UNPRINTABLE}'}) for name in text_fields),
        replace(plain, seconds=1e-7),
        replace(plain, packages={"other": "1"}),
        replace(plain, tolerances={"loss": Tolerance()}),
        failed("a"),
    ]
    zeros = [replace(plain, values={"loss": Value((), (zero,))}) for zero in (0.0, -0.0, 0)]
    results = [each for other in others for each in (plain, other)] + zeros

    lines = json.loads(dumps(run_document(replace(report(), results=results))))["results"]

    expected = list(map(result_document, results))
    assert json.dumps(lines, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["plain", UNPRINTABLE])
def test_it_reads_back_as_it_was(tmp_path, encoding, text):
    results = [*third_night().results, replace(failed("said"), output=text)]

    assert read_report(written(tmp_path, report(*results), encoding)).results == results


def test_the_packages_of_a_cell_are_in_memory_once(tmp_path):
    run = report(*(record(name, packages={"lib": version}) for name, version in ("a1", "b1", "c2")))

    a, b, c = read_report(written(tmp_path, run)).results

    assert a.packages is b.packages
    assert (b.packages, c.packages) == ({"lib": "1"}, {"lib": "2"})


@pytest.mark.parametrize(
    ("field", "value", "place"),
    [
        ("packages", {"lib": 1}, "packages.lib"),
        ("packages", None, "packages"),
        ("device", {}, "device.name"),
        ("seconds", float("nan"), "seconds"),
        ("seconds", 1e308, "seconds"),
    ],
)
def test_a_fault_after_a_good_result_is_named(tmp_path, field, value, place):
    path = written(tmp_path, report(record("a"), record("b")))
    document = json.loads(path.read_text())
    document["results"][1][field] = value
    path.write_text(json.dumps(document))

    with pytest.raises(ConfigError, match=f"results.json: results.1.{place}: "):
        read_report(path)

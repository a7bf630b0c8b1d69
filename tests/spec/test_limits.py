"""Just beyond a stated limit an input is refused by name, and no small input takes long to read."""

import json
import signal
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.agent.names import covers, glob_matches
from repro_matrix.errors import ConfigError
from repro_matrix.exports.bundle.manifest import parse_manifest
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.projects.declared import read_declared
from repro_matrix.projects.tox_config import read_tox
from repro_matrix.reports.results_file import MAX_BYTES, read_report
from repro_matrix.spec import limits, yaml_text
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.requirements import read_requirements
from repro_matrix.spec.text import read_bytes

READERS = {
    "matrix.yaml": read_matrix,
    "0.txt": read_requirements,
    "repro.py": lambda path: find_cases({path: "here"}),
    "pyproject.toml": lambda path: read_declared(path.parent),
    "setup.cfg": lambda path: read_declared(path.parent),
    "setup.py": lambda path: read_declared(path.parent),
    "tox.ini": lambda path: read_tox(path.parent),
    "results.json": read_report,
}


def read_first(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    first = next(iter(files))
    return READERS[first](folder / first)


def versions(count):
    return [f"1.{number}" for number in range(count)]


def matrix(exclude=(), **environment):
    return {"matrix.yaml": json.dumps({"environments": {"e": environment}, "exclude": exclude})}


def includes(levels, times):
    """Each requirements file includes the next one so many times."""
    return {f"{n}.txt": f"-r {n + 1}.txt\n" * times for n in range(levels)} | {f"{levels}.txt": "six"}


def groups(levels, times):
    lines = [f"g{n} = [" + f'{{include-group = "g{n + 1}"}},' * times + "]" for n in range(levels)]
    return {"pyproject.toml": "\n".join(["[dependency-groups]", *lines, f'g{levels} = ["six"]'])}


def references(levels, times):
    sections = [f"[s{n}]\ndeps =\n" + f" {{[s{n + 1}]deps}}\n" * times for n in range(levels - 1)]
    return {"tox.ini": "[testenv]\ndeps = {[s0]deps}\n" + "".join(sections) + f"[s{levels - 1}]\ndeps = six"}


BEYOND = {
    "a long value": (matrix(env={"A": "x" * 100_001}), "over 100,000 characters"),
    "aliases of a long value": ({"matrix.yaml": f"a: [&a {'x' * 100_000}{', *a' * 167}]"}, "than 16 MiB"),
    "cells": (matrix(packages={"a": versions(317), "b": versions(316)}), "over 100,000 cells"),
    "packages over all cells": (
        matrix(packages={"a": versions(100), "b": versions(100)}, requirements="r") | {"r": "six\n" * 498},
        "over 5,000,000 packages",
    ),
    "cells times selectors": (
        matrix([{"python": versions(1997)}], packages={"a": versions(1001)}),
        "over the limit of 2,000,000",
    ),
    "requirements": ({"0.txt": "six\n" * 10_001}, "over 10,000 requirements"),
    "a long requirement": ({"0.txt": "a" * 10_001}, "over 10,000 characters"),
    "nested -r": (includes(33, 1), "more than 32 levels"),
    "repeated -r": (includes(1, 2) | {"1.txt": "six\n" * 5000}, "over 10,000 requirements"),
    "a large script": ({"repro.py": "#" * (4 * 2**20 + 1)}, "limit of 4 MiB"),
    "a deep script": ({"repro.py": "-" * 10_000 + "1"}, "nested more deeply"),
    "a large pyproject.toml": ({"pyproject.toml": "#" * (2**20 + 1)}, "limit of 1 MiB"),
    "deep TOML": ({"pyproject.toml": "a = " + "[" * 2000}, "nested more deeply"),
    "a dotted key": ({"pyproject.toml": "a." * 32 + "a = 1"}, "more than 32 levels"),
    "nested groups": (groups(33, 1), "over 32 levels"),
    "repeated groups": (groups(30, 2), "over 10,000 requirements"),
    "a value that doubles": ({"setup.py": "a = 'x'\n" + "a = a + a\n" * 21}, "line 22 builds"),
    "a long INI line": ({"setup.cfg": "#" * 10_001}, "10,000 characters"),
    "many INI lines": ({"setup.cfg": "#\n" * 10_001}, "10,000 lines"),
    "nested references": (references(33, 1), "over 32 levels"),
    "repeated references": (references(30, 2), "over 10,000 lines"),
    "braces in a condition": (
        {"tox.ini": "[testenv]\ndeps = " + "{,}" * 40 + ": six"},
        "10,000 environments",
    ),
    "deep JSON": ({"results.json": "[" * 100_000}, "nested more deeply"),
}
WITHIN = {
    "nested -r": includes(32, 1),
    "nested groups": groups(32, 1),
    "nested references": references(32, 1),
    "a dotted key": {"pyproject.toml": "a." * 31 + "a = 1"},
    "many hashes": {"0.txt": "six==1.0" + f" \\\n    --hash=sha256:{'a' * 64}" * 2000},
}


@pytest.mark.parametrize("kind", BEYOND)
def test_beyond_a_limit_it_is_refused(tmp_path, kind):
    files, said = BEYOND[kind]
    with pytest.raises(ConfigError, match=said) as refused:
        read_first(tmp_path, files)
    assert str(refused.value).startswith(str(tmp_path))


@pytest.mark.parametrize("kind", WITHIN)
def test_at_a_limit_it_is_read(tmp_path, kind):
    assert read_first(tmp_path, WITHIN[kind])


def test_a_file_that_is_included_twice_counts_twice_as_it_does_in_stored_locks(tmp_path):
    assert [request.name for request in read_first(tmp_path, includes(1, 2))] == ["six", "six"]


@pytest.mark.parametrize("line", ["six" + " " * 9000 + "x", "-r" + " " * 9000 + "{", "six;" + "(" * 9000])
def test_a_line_that_invites_backtracking_is_not_a_requirement(tmp_path, line):
    with pytest.raises(ConfigError, match="is not a requirement"):
        read_first(tmp_path, {"0.txt": line})


def test_the_first_of_several_merged_mappings_wins():
    text = "a: {<<: [{x: first, y: first}, {x: second, z: second}], y: own}"
    assert yaml_text.parse(text, Path("f")).plain() == {"a": {"x": "first", "y": "own", "z": "second"}}


def test_a_large_results_file_is_refused_unread(tmp_path):
    with (tmp_path / "results.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ConfigError, match="limit of 2,048 MiB"):
        read_report(tmp_path / "results.json")


def test_a_file_with_no_end_is_refused():
    with pytest.raises(ConfigError, match="limit of 1 MiB"):
        read_bytes(Path("/dev/zero"), 2**20)


def test_only_the_first_of_many_faults_is_described(tmp_path):
    def faults(count):
        with pytest.raises(ConfigError) as results:
            read_first(tmp_path, {"results.json": json.dumps({"schema": 1, "results": [{}] * count})})
        with pytest.raises(ConfigError) as manifest:
            parse_manifest(json.dumps({"version": 1, "cases": [{}] * count}).encode(), "manifest.json")
        return [refused.value.__cause__.error_count() for refused in (results, manifest)]

    assert faults(100) == faults(1)


def test_a_reader_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.01)

    @limits.within_limits("some.txt")
    def never_ends():
        while True:
            pass

    with pytest.raises(ConfigError, match=r"some\.txt: takes longer to read than the limit"):
        never_ends()


def test_no_timer_outlasts_a_reader(tmp_path):
    read_first(tmp_path, matrix(requirements="r") | {"r": "six"})
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)
    assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL


def test_a_report_with_a_deep_script_is_refused():
    report = Report.of("here", [Post("```\nimport a\na.__version__" + ".f" * 600 + "()\n```")])
    with pytest.raises(ConfigError, match="the report: is nested more deeply"):
        read(report)


def test_a_glob_with_many_stars_does_not_backtrack():
    assert not covers("*a" * 200 + "*b", "a" * 1000)
    assert covers("*a" * 200 + "*b", "a" * 1000 + "b[1]")


@given(st.text("ab*?", max_size=8), st.text("ab", max_size=8))
def test_a_glob_means_what_it_does_in_a_shell(glob, name):
    assert glob_matches(glob, name) == fnmatchcase(name, glob)


def test_a_script_may_end_in_capitals(tmp_path):
    (tmp_path / "BUG.PY").write_text("print(1)")
    assert find_cases({tmp_path / "BUG.PY": "here"})[0].scripts == ("BUG.PY",)

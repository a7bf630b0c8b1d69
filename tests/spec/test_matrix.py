import contextlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.errors import ConfigError
from repro_matrix.spec.matrix import read_matrix

CLEAN = """\
version: 1
environments:
  ml:
    python: ["3.9", "3.10"]
    packages:
      tensorflow-cpu: ["2.10", latest]
      numpy: "*"
    devices: [cpu, small]
    limits: {memory: 2GiB, timeout: 5m}
devices:
  small: {kind: cuda, emulated: true, memory: 2GiB, capability: "6.1"}
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "matrix.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_matrix(path)

    return read


def test_lists_are_axes_and_ids_hold_them_as_typed(read):
    cells = read(CLEAN).cells
    assert len(cells) == 8
    assert [cell.id for cell in cells[:3]] == [
        "ml/python-3.9,tensorflow-cpu-2.10/cpu",
        "ml/python-3.9,tensorflow-cpu-2.10/small",
        "ml/python-3.9,tensorflow-cpu-latest/cpu",
    ]
    assert cells[1].device.memory == cells[1].environment.limits.memory == 2 * 2**30
    assert cells[0].environment.limits.timeout == 300


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"3.10"', "3.10").replace('"2.10"', "2.10").replace('"6.1"', "6.1"),
        CLEAN.replace("tensorflow-cpu", "TensorFlow_CPU"),
        CLEAN.replace('numpy: "*"', "numpy:"),
        CLEAN.replace("    devices: [cpu, small]", "    <<: {devices: [cpu, small]}"),
        "---\n" + CLEAN + "---\n",
    ],
    ids=["bom", "utf-16", "crlf", "unquoted", "spelling", "no-version", "merge", "document-marks"],
)
def test_other_ways_of_writing_give_the_same_cells(read, variant):
    def essence(matrix):
        return [
            (c.id, c.environment.digest, replace(c.environment, place=""), c.device) for c in matrix.cells
        ]

    assert essence(read(variant)) == essence(read(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "    packages:",
            "    pakages:",
            ":5: environments.ml.pakages: unknown key 'pakages'. Did you mean 'packages'?",
        ),
        ("memory: 2GiB, t", "memmory: 2GiB, t", ":9: environments.ml.limits.memmory: unknown key"),
        ('numpy: "*"', "numpy: 1\n      numpy: 2", ":8: duplicate key 'numpy' (first on line 7)"),
        (
            'numpy: "*"',
            "Tensorflow.CPU: 2.9",
            ":7: environments.ml.packages.Tensorflow.CPU: duplicate package",
        ),
        ('"*"', "*", "needs quotes"),
        ('"*"', ">=1.20", "needs quotes"),
        ('"*"', ">2", "needs quotes"),
        ('"*"', "!=1.20", "needs quotes"),
        ('"*"', "1.20, 1.21", "is not a version"),
        ('"*"', "[]", "is empty"),
        ('"*"', "{a: b}", "expected one value"),
        ("latest]", "2.10]", "listed twice"),
        ('"3.9"', "3.5", "Python 3.5 is not supported"),
        ("[cpu, small]", "[cpu, cpux2]", "unknown device 'cpux2'. Did you mean 'cpu-x2'?"),
        ("memory: 2GiB, t", "memory: 2048, t", "is not a size"),
        ("version: 1", "version: 2\nnew: key", "format version 1 only"),
        ("    limits", "\tlimits", ":9: not valid YAML"),
        ("    limits", "    as_of: last week\n    limits", "is not a date or a package"),
        ("    limits", "    apt: ['--force; x']\n    limits", "is not a Debian package"),
        ("    limits", "    requirements: gone.txt\n    limits", "gone.txt: cannot be read"),
        ("version: 1", "exclude: [{environment: mll}]", "no environment is named 'mll'. Did you mean 'ml'?"),
        ("version: 1", "profiles: {p: [{device: smal}]}", "Did you mean 'small'?"),
        ("kind: cuda", "kind: rocm", "only CUDA devices can be emulated"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_remedy(read, tmp_path, old, new, message):
    with pytest.raises(ConfigError) as caught:
        read(CLEAN.replace(old, new, 1))
    assert str(caught.value).startswith(str(tmp_path))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 50 + "]" * 50, "levels deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)),
            "fewer aliases",
        ),
        (
            "environments: {e: {packages: {" + "".join(f"p{n}: [1, 2, 3], " for n in range(30)) + "}}}",
            "100,000 cells",
        ),
    ],
    ids=["depth", "aliases", "cells"],
)
def test_an_oversized_matrix_is_refused(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)


def test_a_requirements_file_is_read_as_pip_reads_it(read, tmp_path):
    (tmp_path / "base.txt").write_text("Six==1.16.0 \\\n  --hash=sha256:abc\n")
    (tmp_path / "r.txt").write_text(
        "-r base.txt  # shared\nnumpy==1.0\nrich[jupyter] >=13 ; os_name == 'posix'\n"
    )
    environment = (
        read("environments: {e: {requirements: r.txt, packages: {numpy: 2.0}}}").cells[0].environment
    )
    assert [(r.name, r.kind, r.specifier, r.extras, r.marker) for r in environment.packages] == [
        ("numpy", "exact", "==2.0", (), ""),
        ("six", "exact", "==1.16.0", (), ""),
        ("rich", "range", ">=13", ("jupyter",), 'os_name == "posix"'),
    ]


def test_only_what_resolving_depends_on_changes_the_digest(read):
    def digest(body):
        return read(f"environments: {{e: {{{body}}}}}").cells[0].environment.digest

    plain = digest("packages: {a: 1, b: 2}")
    assert digest("packages: {B: 2, a: '==1'}, devices: [cpu-x2], env: {A: b}") == plain
    changes = [
        "packages: {a: 1, b: 3}",
        "packages: {a: 1, b: 2}, as_of: now",
        "packages: {a: 1, b: 2}, python: 3.9",
    ]
    assert len({plain, *map(digest, changes)}) == 4


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 12),
    st.text(":-[]{},*&!>|'\"#\n\t .0123456789aé\0", max_size=6),
)
def test_any_edit_gives_a_matrix_or_a_clear_error(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_text(CLEAN[:start] + text + CLEAN[start + length :], encoding="utf-8")
    with contextlib.suppress(ConfigError):
        assert read_matrix(path).cells

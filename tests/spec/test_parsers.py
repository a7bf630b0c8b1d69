"""Whatever a file holds, reading it gives a result or an error that names it."""

import copy
from datetime import datetime

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.source import read_report
from repro_matrix.monitor import Monitor
from repro_matrix.packages.lockfile import LockFile, LockModel
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.document import Document
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.store.store import Store

MATRIX = """
version: 1
environments:
  e:
    python: ["3.9", auto]
    packages: {torch: ["2.1", latest, "2.0.*"], numpy: ">=1"}
    conda: {zlib: "1.2 h*"}
    apt: [g++]
    base: debian
    index: ["${INDEX}"]
    as_of: 2023-01-01
    env: {A: b}
    data: {weights: folder}
    network: true
    default: true
    limits: {memory: 2GiB, cpus: 1, shm: 1GiB, timeout: 5m}
    devices: [cpu-x2, small]
devices: {small: {kind: cuda, count: 1, emulated: true, memory: 2GiB, capability: "6.1"}}
exclude: [{packages: {torch: "<2.1"}, device: {kind: cuda, count: ">=1"}}]
profiles: {quick: [{environment: e, python: "3.9"}]}
cases: [cases]
"""
CASE = """
version: 1
needs: {packages: {six: "*"}, device: {kind: cpu, count: ">=1", emulated: false}}
scripts: [repro.py]
timeout: 5
env: {A: b}
isolation: file
checks:
  repro.py:
    needs: {environment: e, device: cpu}
    expect:
      - when: {python: ">=3.6"}
        fails: [{type: KeyError, message: x}, {pattern: "a+"}, {signal: SEGV}, {oom: true}]
"""
LOCK = """
version: 1
environments:
  e:
    digest: abc
    unavailable: {linux-aarch64: no build}
    locked:
      linux-x86_64:
        python: 3.11.1
        as_of: "2023-01-01T00:00:00Z"
        conda: {python: {version: 3.11.1, build: h0, sha256: HASH}}
        provided: {wheel: "1"}
        packages: {six: {version: 1.16.0, sha256: [HASH], via: source}}
""".replace("HASH", "a" * 64)
REPORT = """\
Date: Mon, 2 Jan 2023 10:00:00 +0000
Subject: it fails with torch 1.13.0+cu117 on Python 3.9

```python
import torch
torch.ones(1).cuda(1)
```
    Traceback (most recent call last):
      File "/lib/python3.9/site-packages/torch/cuda/__init__.py", line 229, in _lazy_init
    RuntimeError: CUDA error: invalid device ordinal
[pip3] numpy==1.23.5
GPU 0: NVIDIA A100-SXM4-40GB
"""
AWKWARD = [
    *(
        "",
        " ",
        "*",
        "0",
        "-1",
        "1e999",
        "nan",
        "inf",
        "9" * 5000,
        "3." + "9" * 5000,
        "²",
        "٣.٩",
        "1!2+é",
        "==",
        "~=1",
    ),
    *(
        "3",
        "2.7",
        "1.*.2",
        ">=1,",
        "@",
        "a\nb",
        "\0",
        "..",
        "/",
        "~nobody-at-all",
        "x" * 300,
        "(",
        "[a",
        "(" * 2000,
    ),
    *(
        "9999-12-31",
        "0001-01-01",
        "2023-13-45",
        "2023-13-45T99:99:99Z",
        "cpu-x0",
        "cpu-x" + "9" * 5000,
        "latest",
    ),
    *(None, [], {}, [[]], [None], {"": ""}, {"a": {"b": []}}),
]
fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def read_case(path):
    (path.parent / "repro.py").touch()
    return find_cases({path.parent: "here"}, [])


def read_lock(path):
    """And take from it what a build takes."""
    LockFile(path, Store(path.parent, Monitor()))
    for entry in Document.read(path).validate(LockModel).environments.values():
        for lock in entry.locked.values():
            assert lock.minor >= 0
            assert datetime.fromisoformat(lock.as_of)
    return True


READERS = {
    "matrix.yaml": (MATRIX, lambda path: read_matrix(path).cells),
    "case.yaml": (CASE, read_case),
    "matrix.lock": (LOCK, read_lock),
    "report.md": (REPORT, lambda path: read(read_report(str(path), Monitor()))),
}
YAML_FILES = pytest.mark.parametrize("name", list(READERS)[:3])


def outcome(folder, name, content):
    (folder / name).write_bytes(content)
    try:
        assert READERS[name][1](folder / name)
    except ConfigError as error:
        assert str(error).startswith(str(folder))  # noqa: PT017 (a result is as good)
        return str(error)
    return None


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def changed(name, position, value, as_key):
    document = yaml.load(READERS[name][0], yaml.CBaseLoader)
    parent, key = (found := list(slots(document)))[position % len(found)]
    if as_key and isinstance(parent, dict) and isinstance(value, str):
        parent[value] = parent.pop(key)
    else:
        parent[key] = copy.deepcopy(value)
    return yaml.dump(document, Dumper=yaml.CSafeDumper).encode()


@pytest.mark.parametrize("name", READERS)
def test_the_samples_are_sound(tmp_path, name):
    assert outcome(tmp_path, name, READERS[name][0].encode()) is None


@YAML_FILES
@settings(fuzzed, max_examples=400)
@given(st.integers(0, 999), st.sampled_from(AWKWARD) | st.text(max_size=6), st.booleans())
def test_any_value_in_any_place(tmp_path, name, position, value, as_key):
    outcome(tmp_path, name, changed(name, position, value, as_key))


@pytest.mark.parametrize("name", READERS)
@fuzzed
@given(data=st.data())
def test_any_damage_to_the_bytes(tmp_path, name, data):
    content = READERS[name][0].encode()
    awkward = st.sampled_from([text.encode() for text in AWKWARD if isinstance(text, str)])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        put = data.draw(st.binary(max_size=4) | awkward)
        content = content[:start] + put + content[start + data.draw(st.integers(0, 40)) :]
    outcome(tmp_path, name, content)


@YAML_FILES
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (16 * 2**20 + 1), "limit of 16 MiB"),
        ("a: " + "[" * 100_000, "levels deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1200)), "levels deep"),
        (
            "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(30)),
            "aliases|deep",
        ),
        ("a: &a {b: *a}", "inside the value that it names"),
    ],
    ids=["size", "nesting", "nesting by aliases", "merges", "a cycle"],
)
def test_past_a_limit_it_is_refused(tmp_path, name, text, said):
    assert any(word in outcome(tmp_path, name, text.encode()) for word in said.split("|"))

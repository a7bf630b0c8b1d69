from itertools import count

import pytest

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from support.cli import LOCAL
from support.faults import DATE, one_package

CAUSES = {429: "429", 500: "500", "stall": "timed out", "cut": "IncompleteRead", "damage": "hash"}
UV_CAUSES = CAUSES | {
    429: "429 Too Many",
    500: "500 Internal",
    "stall": "timed out|timeout",
    "cut": "end of file|error reading a body|error decoding",
}


@pytest.fixture
def fetch(index, novel, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    monkeypatch.setattr("urllib3.util.Retry.get_backoff_time", lambda self: 0)
    index.add(novel, "1.0", DATE)
    ours = Index(Indexes((), index.url, ()), Monitor())
    return lambda: ours.download(ours.files(novel, "1.0")[0], tmp_path)[0]


@pytest.mark.parametrize("fault", CAUSES)
def test_a_passing_fault_is_retried(fetch, index, fault):
    asked = count()
    index.fault = lambda path: None if next(asked) % 2 else fault  # the listing, and then the file
    if fault == "damage":
        index.fault = lambda path: fault if next(asked) == 1 else None
    path = fetch()
    assert path.read_bytes() == index.files[path.name]


@pytest.mark.parametrize("fault", CAUSES)
def test_a_lasting_fault_is_named(fetch, index, fault):
    index.fault = lambda path: fault if "/files/" in path else None
    with pytest.raises(BrokenError, match=CAUSES[fault]):
        fetch()


@pytest.mark.network
def test_a_failing_index_breaks_its_cells_and_leaves_nothing_wrong_in_a_lock_or_a_cache(repro, index, novel):
    """One run has every fault: while listing, and while installing what is locked."""
    index.file_headers = {"Cache-Control": "max-age=31536000, immutable"}
    index.serves_ranges = True  # so that locking downloads nothing whole
    faults = {f"{novel}{letter}": fault for letter, fault in zip("abcde", CAUSES, strict=True)}
    for name in faults:
        index.add(name, "1.0", DATE, code="#" * 100_000)
    repro.matrix(**{name: f"packages: {{{name}: 1.0}}" for name in faults})
    repro.write("cases/c/repro.py")
    impatient = {"UV_HTTP_TIMEOUT": "2"}

    index.fault = lambda path: 500
    unlisted = repro("run", *LOCAL, "--cell", f"{novel}a/*")
    assert (unlisted.status, unlisted.only["verdict"]) == (3, "broken")
    assert "500 error" in unlisted.only["reason"]
    assert not (repro.folder / "matrix.lock").exists()

    index.fault = lambda path: None
    assert repro("lock", *LOCAL).status == 0
    index.fault = lambda path: faults.get(path.removeprefix("/files/").partition("-")[0])
    failing = repro("run", *LOCAL, "-j5", env=impatient)
    assert failing.status == 3
    for name, fault in faults.items():
        result = failing.by_cell[f"{name}/cpu"]
        assert (result["verdict"], result["failure"]) == ("broken", None)
        assert any(cause in result["reason"].lower() for cause in UV_CAUSES[fault].lower().split("|"))

    index.fault = lambda path: None
    assert [result["verdict"] for result in repro("run", *LOCAL).results] == ["passed"] * 5


@pytest.mark.network
def test_a_download_that_is_cut_or_damaged_once_does_not_break_a_build(repro, index, novel):
    index.serves_ranges = True
    one_package(repro, index, novel)
    repro("lock", *LOCAL)
    faults = ["damage", "cut", 429]
    index.fault = lambda path: faults.pop() if faults and path.startswith(f"/files/{novel}") else None
    assert repro("run", *LOCAL).only["verdict"] == "passed"
    assert faults == []

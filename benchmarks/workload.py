"""Fifty short checks of one framework, and a project that runs them, for the benchmarks of running."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pairs import REPRO, run

CHECKS = 50
TESTS = {
    "tensorflow": f"""\
import pytest
import tensorflow as tf

@pytest.mark.parametrize("n", range(1, {CHECKS + 1}))
def test_product(n):
    ones = tf.ones((n, n))
    assert tf.reduce_sum(tf.matmul(ones, ones)).numpy() == n**3
""",
    "numpy": f"""\
import numpy as np
import pytest

@pytest.mark.parametrize("n", range(1, {CHECKS + 1}))
def test_product(n):
    ones = np.ones((n, n))
    assert (ones @ ones).sum() == n**3
""",
}
PINS = {"tensorflow": ("tensorflow-cpu", "2.9.1"), "numpy": ("numpy", "1.22.4")}
FILE = "cases/product/test_product.py"


def checked(folder: Path, cells: int, *flags: str) -> list[dict[str, Any]]:
    """`repro run`, and its results, which must all be passes."""
    results = json.loads(run(*REPRO, "run", "--runtime", "docker", "--json", "-", *flags, cwd=folder))[
        "results"
    ]
    if [result["verdict"] for result in results] != ["passed"] * cells * CHECKS:
        raise SystemExit(f"repro did not pass {CHECKS} checks in each of {cells} cells")
    return list(results)


@contextmanager
def project(
    framework: str, axis: dict[str, list[str]], cells: int, lock: Path | None = None
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Its folder, once it has been built and run, and one result."""
    name, version = PINS[framework]
    environment = {"python": "3.9", "packages": {name: version, **axis}, "as_of": name}
    with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
        folder = Path(scratch)
        (folder / "matrix.yaml").write_text(json.dumps({"environments": {"e": environment}}))
        (folder / FILE).parent.mkdir(parents=True)
        (folder / FILE).write_text(TESTS[framework])
        (folder / FILE).with_name("case.yaml").write_text("isolation: file")
        if lock and lock.exists():
            shutil.copy(lock, folder / "matrix.lock")
        results = checked(folder, cells)
        if lock:
            shutil.copy(folder / "matrix.lock", lock)
        yield folder, results[0]


def same_python(folder: Path, version: str) -> str:
    """The images' build of Python, on this machine."""
    answer = folder / "python.txt"
    (folder / "where.py").write_text(f"import sys\nopen({str(answer)!r}, 'w').write(sys.executable)\n")
    run(*REPRO, "try", "where.py", "--runtime", "local", "--python", version, cwd=folder)
    return answer.read_text()

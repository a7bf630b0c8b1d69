"""What a run that stopped early is said to lack."""

import pytest

from repro_matrix.frameworks import needed_to_build
from repro_matrix.issue.missing import missing_in
from repro_matrix.issue.repairs import repaired
from repro_matrix.issue.text.guess import Guess
from repro_matrix.results.observation import Failure, Frame, Observation
from repro_matrix.spec.device import Device

CPU = Device("cpu", "cpu")


def stopped(kind, message, path="train.py", function="main"):
    return Observation("c", "c", Failure("exception", message, kind), frames=(Frame(path, 1, function),))


@pytest.mark.parametrize(
    ("seen", "kind", "name"),
    [
        (
            stopped("FileNotFoundError", "[Errno 2] No such file or directory: 'data/a.csv'"),
            "file",
            "data/a.csv",
        ),
        (stopped("OSError", "data/x.txt not found."), "file", "data/x.txt"),
        (stopped("RuntimeError", "Dataset not found. You can use download=True"), "file", ""),
        (
            stopped("ConnectionError", "Error 111 connecting to localhost:6379. Connection refused."),
            "service",
            "Redis",
        ),
        (stopped("ConnectionRefusedError", "[Errno 111] Connection refused"), "service", ""),
        (stopped("TclError", "no display name and no $DISPLAY environment variable"), "service", "display"),
        (
            stopped("OSError", "We couldn't connect to 'https://hub.invalid' to load it"),
            "download",
            "https://hub.invalid",
        ),
        (stopped("RuntimeError", "Found no NVIDIA driver on your system."), "gpu", "cuda"),
        (stopped("ModuleNotFoundError", "No module named 'zzprivate'"), "package", "zzprivate"),
        (
            stopped("FileNotFoundError", "No such file or directory: 'blastn'", function="_execute_child"),
            "program",
            "blastn",
        ),
    ],
)
def test_the_missing_thing_is_named(seen, kind, name):
    lack = missing_in(seen, ["numpy"], CPU, has_repository=True)
    assert (lack.kind, lack.name) == (kind, name)
    assert name in lack.question or kind == "gpu"


@pytest.mark.parametrize(
    "seen",
    [
        stopped("ModuleNotFoundError", "No module named 'numpy.gone'"),
        stopped("KeyError", "'column not found'"),
        stopped("ValueError", "shapes (2,3) and (2,3) not aligned"),
    ],
)
def test_an_ordinary_failure_lacks_nothing(seen):
    assert missing_in(seen, ["numpy"], CPU, has_repository=False) is None


def test_what_can_be_supplied_is_supplied_once():
    guess = Guess(None, {}, {}, frozenset(), None, CPU)
    runs = [
        Observation("c", "c", problem="it cannot start", missing_program="mpiexec"),
        stopped("UsageError", "api_key not configured", "/opt/lib/site-packages/wandb/login.py"),
        stopped("RuntimeError", "No CUDA GPUs are available"),
    ]
    for seen in runs:
        guess = repaired(guess, seen, None, None)
    assert (guess.apt, guess.env, guess.device.kind) == (
        ("libopenmpi-dev", "openmpi-bin"),
        {"WANDB_MODE": "offline"},
        "cuda",
    )
    assert [repaired(guess, seen, None, None) for seen in runs] == [None] * 3


def test_opengl_is_added_for_the_run_and_does_not_count_for_a_build():
    guess = Guess(None, {}, {}, frozenset(), None, CPU, apt=("swig",))
    guess = repaired(guess, stopped("ImportError", 'Library "GL" not found.'), None, None)
    assert (guess.apt, guess.env) == (("libgl1", "libglu1-mesa", "swig"), {"PYGLET_SHADOW_WINDOW": "0"})
    assert needed_to_build(guess.apt) == ("swig",)

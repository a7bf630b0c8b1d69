"""Emulated cells, through the CUDA API alone."""

import subprocess
import sys

import pytest

from support.cli import DOCKER, HOST, LOCAL, x86_only
from support.cuda import TINY_FRAMEWORK, driver_variables

pytestmark = [x86_only, pytest.mark.network]  # the emulator's compiler is downloaded


@pytest.fixture
def attempt(repro):
    def run(tests, settings="", device="emulated"):
        repro.write("c/tiny.py", TINY_FRAMEWORK)
        repro.write("c/case.yaml", settings)
        path = repro.write("c/test_a.py", tests)
        path.write_text("import ctypes, os, pytest\nfrom tiny import *\n" + path.read_text())
        return repro("try", "c", "--device", device, *HOST)

    return run


@pytest.mark.parametrize("runtime", [DOCKER, LOCAL], ids=["docker", "local"])
def test_a_device_has_its_count_memory_and_capability_on_the_cpus_image(repro, runtime):
    repro.matrix(e="devices: [cpu, emulated-x3, small]")
    with (repro.folder / "matrix.yaml").open("a") as file:
        file.write("\ndevices: {small: {kind: cuda, emulated: true, memory: 1MiB, capability: 6.1}}")
    repro.write("cases/c/tiny.py", TINY_FRAMEWORK)
    repro.write(
        "cases/c/repro.py",
        """
        import os
        if os.environ["REPRO_DEVICE_KIND"] == "cuda":
            import tiny
            assert tiny.count() == int(os.environ["REPRO_DEVICE_COUNT"])
            tiny.allocate(2**21)
        """,
    )
    expected = "{when: {device: {capability: '<7'}}, fails: {message: out of memory}}"
    repro.write("cases/c/case.yaml", f"checks: {{repro.py: {{expect: {expected}}}}}")

    run = repro("run", *runtime)

    assert [(r["verdict"], r["device"]["emulated"], "emulated" in r["reason"]) for r in run.results] == [
        ("passed", False, False),
        ("passed", True, True),
        ("reproduced", True, True),
    ]
    assert len({result["image"] for result in run.results}) == 1
    assert "no CUDA kernel was run on these emulated devices: emulated-x3, small" in run.text
    shell = (
        "shell",
        "--cell",
        "e/emulated-x3",
        *runtime,
        "--",
        "python",
        "-c",
        "import tiny; exit(tiny.count())",
    )
    with repro.start(*shell) as process:
        assert "not real" in process.communicate(timeout=600)[1]
    assert process.returncode == 3


def test_it_never_lies(attempt):
    run = attempt(
        """
        def test_copies_are_real():
            address = allocate(4)
            kernel()
            write(address, b"real")
            assert read(address, 4) == b"real"
        def test_no_read(): kernel(); assert count() == 2
        def test_value_equal(): assert computed() == 6
        def test_value_differs(): assert computed() != 6
        def test_value_then_skip(): computed(); pytest.skip("why")
        def test_time(): call("cudaEventElapsedTime", ctypes.byref(ctypes.c_float()), None, None)
        def test_in_a_child():
            if not os.fork():
                computed()
                os._exit(0)
            os.wait()
        def test_gap(): call("cufftCreate", None)
        def test_gap_that_is_caught(): cuda.cudaGraphLaunch(None, None)
        def test_gap_newer_than_the_table():
            function = ctypes.CFUNCTYPE(ctypes.c_int)()
            call("cuGetProcAddress", b"cuInventedTomorrow", ctypes.byref(function), 99000, ctypes.c_uint64())
            assert function() == 801
        def test_pinned_memory():
            call("cudaMallocHost", ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1))
            kernel()
        def test_crash_after_a_guess():
            cuda.repro_begin_rehearsal()
            computed()
            os.abort()
        def test_journal_removed(): os.remove(os.environ["REPRO_EMULATOR_JOURNAL"])
        def test_host_follows_a_device_pointer(): ctypes.string_at(allocate(1), 1)
        """
    )
    verdicts, results = run.verdicts, run.by_check
    assert verdicts.pop("test_copies_are_real") == "passed"
    assert verdicts.pop("test_no_read") == verdicts.pop("test_host_follows_a_device_pointer") == "regressed"
    assert set(verdicts.values()) == {"inconclusive"}
    assert "cufftCreate" in results["test_gap"]["reason"]
    assert "cudaGraphLaunch" in results["test_gap_that_is_caught"]["reason"]
    assert "cuInventedTomorrow" in results["test_gap_newer_than_the_table"]["reason"]


@pytest.mark.parametrize("isolation", ["check", "file"])
def test_values_may_be_ignored_only_if_they_make_no_difference(attempt, isolation):
    run = attempt(
        """
        def test_logs(): print(computed())
        def test_steers(): assert not computed()
        def test_pinned():
            address = ctypes.c_void_p()
            call("cudaMallocHost", ctypes.byref(address), ctypes.c_size_t(1))
            ctypes.memset(address, 0, 1)
            kernel()
            assert ctypes.string_at(address, 1) == bytes(1)
        """,
        f"values: ignored\nisolation: {isolation}",
    )
    assert run.status == 3
    assert run.verdicts == {
        "test_logs": "passed",
        "test_steers": "inconclusive",
        "test_pinned": "inconclusive",
    }
    assert "3 runs with different invented values agree" in run.by_check["test_logs"]["reason"]


def test_a_value_that_an_earlier_test_kept_is_no_more_real(attempt):
    tests = """
        kept = []
        def test_1(): pass
        def test_2(): kept.append(computed())
        def test_3(): assert kept[0] != 6
    """
    assert list(attempt(tests, "isolation: file").verdicts.values()) == [
        "passed",
        "inconclusive",
        "inconclusive",
    ]


def test_after_a_read_only_the_frameworks_own_expected_error_stands(attempt):
    run = attempt(
        """
        def test_own_error(): computed(); os.stat("absent")
        def test_only_for_some_values(): computed() or os.stat("absent")
        def test_assertion(): computed(); assert False, "absent"
        def test_raised_by_the_check(): computed(); raise OSError("absent")
        def test_another_error(): computed(); os.stat("other")
        def test_every_size_is_wrong(): os.stat(f"absent of size {computed()}")
        def test_kernel_fault(): kernel()
        def test_waits_for_a_kernel_fault():
            with pytest.raises(RuntimeError): kernel()
        """,
        """
        checks:
          "*::test_kernel_fault": {expect: [fails: {message: device-side assert triggered}]}
          test_a.py: {expect: [fails: {message: absent}]}
        """,
    )
    verdicts = run.verdicts
    assert verdicts.pop("test_own_error") == "reproduced"
    assert list(verdicts.values()) == ["inconclusive"] * 7


@pytest.mark.parametrize(
    ("code", "verdict", "words", "tests"),
    [
        ("class version: cuda = None", "skipped", "this build of torch has no GPU support", 1),
        ("raise ImportError('on any device')", "regressed", "expected to pass", 2),
    ],
    ids=["cpu-build", "fails-anyway"],
)
def test_the_self_test_runs_once_and_hides_no_failure(repro, index, novel, code, verdict, words, tests):
    index.add("torch", "0.0.1", None, code=f"{code}  # {novel}")
    repro.matrix(e=f"packages: {{torch: 0.0.1}}, index: ['{index.url}'], devices: [emulated]")
    repro.write("cases/c/repro.py", "import torch")
    runs = [repro("run", *LOCAL) for _ in range(2)]
    assert {run.only["verdict"] for run in runs} == {verdict}
    assert words in runs[1].only["reason"]
    assert sum("test the GPU emulator" in run.text for run in runs) == tests


MODEL = """
import random
from tiny import *

random.seed(0)
SIZE, FILL = 24, 0x42
base, model = allocate(SIZE), [0] * SIZE  # None is a byte that a kernel may have written
for _ in range(20_000):
    size = random.randint(1, 8)
    at, to = (random.randrange(SIZE - size + 1) for _ in range(2))
    held = model[at : at + size]
    step = random.choices(["kernel", "write", "set", "move", "read"], [1, 8, 2, 3, 8])[0]
    if step == "kernel":
        kernel()
        model = [None] * SIZE
    elif step == "write":
        model[at : at + size] = [random.randrange(FILL) for _ in range(size)]
        write(base + at, bytes(model[at : at + size]))
    elif step == "set":
        model[at : at + size] = [7] * size
        call("cudaMemset", c_void_p(base + at), 7, c_size_t(size))
    elif step == "move":
        model[to : to + size] = [None] * size if None in held else held
        call("cuMemcpy", c_void_p(base + to), c_void_p(base + at), c_size_t(size))
    else:
        assert list(read(base + at, size)) == ([FILL] * size if None in held else held)
print("agreed")
"""


def test_exactly_the_bytes_copied_since_the_last_kernel_are_real(repro, home):
    repro.write("tiny.py", TINY_FRAMEWORK)
    env = driver_variables(home, 1) | {"REPRO_EMULATOR_FILL": str(0x42)}
    assert subprocess.check_output([sys.executable, repro.write("model.py", MODEL)], env=env) == b"agreed\n"

import pytest

from support.cli import HOST, LOCAL


@pytest.mark.network
def test_expectations_follow_versions_and_one_broken_environment_stops_nothing(repro, index):
    index.add("zzframe", "1.0", "2023-03-01", ["zzdep"], code="def add(): pass")
    index.add("zzframe", "2.0", "2023-04-01", ["zzdep"], code="def add(): raise TypeError('dtype')")
    index.add("zzframe", "3.0", "2023-05-01", ["zzdep"], code="def add(): raise KeyError")
    index.add("zzframe", "4.0", "2023-06-01", ["zzdep"], code="def add(): pass")
    index.add("zzdep", "1.0", "2023-01-01")
    repro.matrix(e=f"packages: {{zzframe: [0.5, 1.0, 2.0, 3.0, 4.0]}}, index: ['{index.url}']", unrelated="")
    repro.write("cases/c/repro.py", "import zzframe\nzzframe.add()")
    repro.write(
        "cases/c/case.yaml",
        """
        needs: {packages: {zzdep: "*"}}
        checks:
          repro.py:
            expect:
              - when: {packages: {zzframe: "<2"}}
              - fails: {type: TypeError, message: dtype}
        """,
    )

    run = repro("run", *LOCAL)

    assert run.status == 1
    assert {cell: result["verdict"] for cell, result in run.by_cell.items()} == {
        "e/zzframe-0.5/cpu": "broken",
        "e/zzframe-1.0/cpu": "passed",
        "e/zzframe-2.0/cpu": "reproduced",
        "e/zzframe-3.0/cpu": "changed",
        "e/zzframe-4.0/cpu": "fixed",
    }
    assert "build unrelated" not in run.text


def test_devices_reach_the_check_and_absent_gpus_are_skipped_with_the_reason(repro):
    repro.write(
        "matrix.yaml", "environments: {e: {devices: [cpu-x3, cuda-none, rocm-none, cuda-x64, rocm-x64]}}"
    )
    repro.write(
        "cases/c/test_a.py",
        """
        import os
        def test_hidden(): assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
        def test_count(): assert os.environ["REPRO_DEVICE_COUNT"] == "3"
        """,
    )
    repro.write("cases/c/case.yaml", "checks: {'*::test_count': {needs: {device: {kind: cpu}}}}")

    run = repro("run", *HOST, env={"CUDA_VISIBLE_DEVICES": "0"})

    assert [
        (r["device"]["name"], r["device"]["count"], r["check"][11:], r["verdict"]) for r in run.results
    ] == [
        ("cpu-x3", 3, "test_hidden", "passed"),
        ("cpu-x3", 3, "test_count", "passed"),
        ("cuda-none", 0, "test_hidden", "passed"),
        ("rocm-none", 0, "test_hidden", "passed"),
        ("cuda-x64", 64, "test_hidden", "skipped"),
        ("rocm-x64", 64, "test_hidden", "skipped"),
    ]
    assert "GPU" in run.results[-1]["reason"]
    assert (run.status, repro("run", "--strict", *HOST).status) == (0, 3)
    assert repro("run", "--cell", "*/cuda-x64", *HOST).status == 3


@pytest.mark.network
def test_a_check_that_overwrites_the_device_count_is_no_pass(repro):
    repro.write("c/repro.py", "import jax\nassert jax.device_count() == 2")
    repro.write("c/overwrites.py", "import os\nos.environ['XLA_FLAGS'] = ''\nimport jax")
    repro.write("c/case.yaml", "scripts: [overwrites.py]")
    run = repro("try", "c", "--with", "jax==0.4.30", "--python", "3.11", "--device", "cpu-x2", *LOCAL)
    assert run.verdicts == {"repro.py": "passed", "overwrites.py": "broken"}


@pytest.mark.network
def test_a_framework_that_ignores_the_device_count_breaks_the_cell(repro, index):
    index.add("jax", "0.0.1", None, code="def device_count(kind): return 1")
    repro.matrix(e=f"packages: {{jax: 0.0.1}}, index: ['{index.url}'], devices: [cpu-x2]")
    repro.write("cases/c/repro.py")
    result = repro("run", *LOCAL).only
    assert result["verdict"] == "broken"
    assert "asked for 2 CPU devices in jax, but found 1" in result["reason"]


@pytest.mark.parametrize(("entry", "status"), [("test_a[2]", 0), ("test_a[9]", 2), ("test_z*", 2)])
def test_an_entry_that_only_collection_can_judge(repro, entry, status):
    repro.write("c/test_a.py", "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n): pass")
    repro.write("c/case.yaml", f"checks: {{'test_a.py::{entry}': }}")
    run = repro("try", "c", *HOST)
    assert (run.status, len(run.results)) == (status, 2)
    assert ("this entry names no check" in run.text) == bool(status)

"""An official CUDA wheel, in the image that the shipped `quick` profile uses."""

import shutil

import pytest

from support.cli import DOCKER, ROOT, x86_only

pytestmark = [x86_only, pytest.mark.docker, pytest.mark.xdist_group("torch")]
TORCH = ("-f", ROOT, "--environment", "torch", "--cell", "torch/torch-1.12.1", *DOCKER)


def test_every_shipped_gpu_case_is_reproduced_and_its_fix_passes(repro):
    run = repro("try", ROOT / "cases", *TORCH, "--device", "emulated-x2", "--device", "ampere")
    reproduced = {result["case"] for result in run.results if result["verdict"] == "reproduced"}
    fixed = {r["case"] for r in run.results if r["check"].endswith("test_fixed") and r["verdict"] == "passed"}
    cases = {path.name for path in ROOT.glob("cases/torch-*")} - {"torch-hip-no-device"}
    assert (run.status, reproduced, fixed) == (0, cases, cases)


def test_values_are_the_cpus_and_all_others_are_doubted(repro):
    # A copy, or the checks would load our own conftest.py.
    shutil.copytree(ROOT / "tests/fixtures/torch-values", repro.folder / "values")
    run = repro("try", "values", *TORCH, "--device", "emulated-x2")

    everyday = {name: verdict for name, verdict in run.verdicts.items() if "same_as_on_the_cpu" in name}
    others = {name: verdict for name, verdict in run.verdicts.items() if name not in everyday}
    assert everyday == dict.fromkeys(everyday, "passed")
    assert others == {name: name.split("_")[1] for name in others}
    assert min(len(everyday), len(others)) > 10
    reasons = {name: result["reason"] for name, result in run.by_check.items()}
    assert "numbers from CPU kernels" in reasons["test_passed_sum"]
    assert "3 runs with different random numbers agree" in reasons["test_passed_properties_of_seeded_numbers"]
    assert "my_own_kernel" in reasons["test_inconclusive_after_a_foreign_kernel"]
    assert "pinned host memory" in reasons["test_inconclusive_pinned_memory"]
    assert "aten::_to_copy" in reasons["test_inconclusive_overflowing_conversion"]
    assert "aten::remainder" in reasons["test_inconclusive_division_by_zero"]

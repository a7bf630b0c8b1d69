"""An official CUDA wheel, in the image that the shipped `quick` profile uses."""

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


def test_arithmetic_is_inconclusive_whichever_way_it_goes(repro):
    repro.write(
        "test_a.py",
        """
        import torch
        def total(): return torch.tensor([1., 2, 3]).cuda().sum().item()
        def test_equal(): assert total() == 6
        def test_differs(): assert total() != 6
        def test_fft(): torch.fft.fft(torch.ones(8).cuda())
        def test_rnns():
            for rnn in (torch.nn.GRU(3, 5, 2, bidirectional=True), torch.nn.LSTM(3, 5, 2, proj_size=2)):
                packed = sorted((w.data_ptr(), w.data_ptr() + 4 * w.numel()) for w in rnn.cuda().parameters())
                assert all(one[1] == other[0] for one, other in zip(packed, packed[1:]))
                rnn(torch.ones(4, 1, 3).cuda())[0].sum().backward()
        """,
    )
    run = repro("try", "test_a.py", *TORCH, "--device", "emulated")
    assert run.status == 3
    assert list(run.verdicts.values()) == ["inconclusive", "inconclusive", "inconclusive", "passed"]
    assert "cufft" in run.by_check["test_fft"]["reason"]

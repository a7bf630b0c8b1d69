"""DDP in two processes: on `nccl`, or on `gloo` where the device is the CPU."""

import os

import torch
from torch import distributed, nn

ON_GPUS = os.environ["REPRO_DEVICE_KIND"] == "cuda"


def train(rank, folder):
    device = torch.device("cuda", rank) if ON_GPUS else torch.device("cpu")
    if ON_GPUS:
        torch.cuda.set_device(device)
    distributed.init_process_group(
        "nccl" if ON_GPUS else "gloo", f"file://{folder}/store", world_size=2, rank=rank
    )
    torch.manual_seed(rank)  # so the weights and the data differ, until DDP joins them
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(5):
        optimizer.zero_grad()
        (model(torch.randn(8, 4).to(device)) - 1).square().mean().backward()
        optimizer.step()
    torch.save(nn.utils.parameters_to_vector(model.parameters()).detach().cpu(), f"{folder}/{rank}.pt")
    distributed.destroy_process_group()


def test_ddp(tmp_path, record_property):
    torch.multiprocessing.spawn(train, (str(tmp_path),), nprocs=2)
    first, second = (torch.load(str(tmp_path / f"{rank}.pt")) for rank in range(2))
    assert torch.equal(first, second)
    record_property("weights", first.tolist())

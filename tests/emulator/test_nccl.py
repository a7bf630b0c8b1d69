"""NCCL between processes: through its C interface alone, and under torchrun."""

import pytest

from support.cli import DOCKER, FIXTURES, HOST, ROOT, x86_only
from support.cuda import TINY_FRAMEWORK

pytestmark = [x86_only, pytest.mark.network]  # the emulator's compiler is downloaded

RANKS = """
import ctypes, os, struct, traceback
from tiny import *

TYPES = {"b": 0, "q": 4, "e": 6, "f": 7, "d": 8}
SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE = range(5)
cuda.ncclGetLastError.restype = ctypes.c_char_p

class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 128)]

def put(numbers, kind="f"):
    address = allocate(64)
    write(address, struct.pack(kind * len(numbers), *numbers))
    return c_void_p(address)

def get(address, count, kind="f"):
    return list(struct.unpack(kind * count, read(address.value, count * struct.calcsize(kind))))

def nccl(name, *arguments):
    assert not getattr(cuda, "nccl" + name)(*arguments, None), name

def in_ranks(work, devices=(0, 1, 2)):
    shared = Id()
    cuda.ncclGetUniqueId(byref(shared))
    for rank, device in enumerate(devices):
        if not os.fork():
            try:
                call("cudaSetDevice", device)
                communicator = c_void_p()
                failed = cuda.ncclCommInitRank(byref(communicator), len(devices), shared, rank)
                work(rank, cuda.ncclGetLastError(None) if failed else communicator)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
    assert [os.wait()[1] for _ in devices] == [0] * len(devices)
"""
CHECKS = """
from ranks import *

def reductions(rank, comm):
    answers = {SUM: [6, -6], PRODUCT: [6, -6], MAXIMUM: [3, -1], MINIMUM: [1, -3], AVERAGE: [2, -2]}
    for kind, number in TYPES.items():
        for reduction, answer in answers.items():
            both = put([rank + 1, -rank - 1], kind)
            nccl("AllReduce", both, both, 2, number, reduction, comm)
            assert [round(each, 2) for each in get(both, 2, kind)] == answer

def movements(rank, comm):
    mine = [10 * rank, 10 * rank + 1, 10 * rank + 2]
    for name, more, answer in (
        ("Broadcast", [1], [10, 9, 9]),
        ("AllGather", [], [0, 10, 20]),
        ("Gather", [2], [0, 10, 20] if rank == 2 else [9, 9, 9]),
        ("Scatter", [2], [20 + rank, 9, 9]),
        ("AlltoAll", [], [rank, 10 + rank, 20 + rank]),
        ("Reduce", [SUM, 1], [30 if rank == 1 else 9, 9, 9]),
        ("ReduceScatter", [SUM], [30 + 3 * rank, 9, 9]),
    ):
        result = put([9, 9, 9])
        nccl(name, put(mine), result, 1, 7, *more, comm)
        assert get(result, 3) == answer, name
    nccl("GroupStart")
    nccl("Recv", result, 3, 7, (rank + 1) % 3, comm)
    nccl("Send", put(mine), 3, 7, (rank - 1) % 3, comm)
    nccl("GroupEnd")
    assert get(result, 1) == [(rank + 1) % 3 * 10]

def split(rank, comm):
    part, result = c_void_p(), put([9, 9])
    nccl("CommSplit", comm, rank % 2, -rank, byref(part))
    nccl("AllGather", put([rank]), result, 1, 7, part)
    assert get(result, 2) == ([1, 9] if rank == 1 else [2, 0])

def from_rank_1(doubted):
    def work(rank, comm):
        data = put([rank])
        if rank == doubted:
            kernel()
        nccl("Bcast", data, 1, 7, 1, comm)
        if rank == 0:  # it has skipped no kernel of its own
            assert get(data, 1) == [1]
    return work

def test_reductions(): in_ranks(reductions)
def test_movements(): in_ranks(movements)
def test_split(): in_ranks(split)
def test_doubt_in_a_rank_that_only_receives(): in_ranks(from_rank_1(doubted=2))
def test_two_ranks_on_one_gpu():
    def work(rank, error): assert b"Duplicate GPU detected" in error
    in_ranks(work, (0, 0))
def test_doubt_travels(): in_ranks(from_rank_1(doubted=1))
def test_sizes_differ(): in_ranks(lambda rank, comm: cuda.ncclBcast(put([1, 2, 3]), rank + 1, 7, 0, comm))
def test_8_bit_floats(): in_ranks(lambda rank, comm: cuda.ncclAllReduce(put([1]), put([1]), 1, 10, SUM, comm))
def test_not_emulated(): in_ranks(lambda rank, comm: cuda.ncclCommShrink(comm))
"""


def test_collectives_are_real_and_doubt_travels_with_their_data(repro):
    for name, text in {"tiny.py": TINY_FRAMEWORK, "ranks.py": RANKS, "test_a.py": CHECKS}.items():
        repro.write(f"c/{name}", text)
    run = repro("try", "c", "--device", "emulated-x3", *HOST)
    assert list(run.verdicts.values()) == ["passed"] * 5 + ["inconclusive"] * 4
    assert "differ between ranks" in run.by_check["test_sizes_differ"]["reason"]
    assert "ncclCommShrink" in run.by_check["test_not_emulated"]["reason"]


@pytest.mark.docker
@pytest.mark.xdist_group("torch")
def test_ddp_ends_with_the_weights_that_gloo_gives(repro):
    torch = ("-f", ROOT, "--environment", "torch", "--cell", "torch/torch-1.12.1", *DOCKER)
    run = repro("try", FIXTURES / "torch-ddp", *torch, "--device", "emulated-x2")
    assert (run.only["verdict"], "CPU kernels" in run.only["reason"]) == ("passed", True)

"""The emulator's functions for adapters, in rehearsals.c, and CPU views of its device memory."""

import ctypes
from functools import lru_cache
from typing import Any

import torch

# What a rehearsal met: a copy or a kernel that was left undone, a read of what those would have written, and
# a call that is not emulated.
COPIED, LAUNCHED, GUESSED, REFUSED = 2, 4, 8, 16
CPU = torch.device("cpu")

_library = ctypes.PyDLL("libcuda.so.1")
_library.repro_bytes_of.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_library.repro_bytes_of.restype = ctypes.c_void_p
_library.repro_begin_rehearsal.restype = _library.repro_has_room.restype = ctypes.c_bool

begin_rehearsal = _library.repro_begin_rehearsal
end_rehearsal = _library.repro_end_rehearsal
has_room = _library.repro_has_room
fail_assertion = _library.repro_fail_assertion


class UnknownError(Exception):
    """The CPU cannot say what a GPU would have written."""


def _one_line(text: str) -> bytes:
    return " ".join(text.split()).encode(errors="replace")


def give_up(work: str) -> None:
    """From here on, device memory is as untrusted as after any skipped kernel."""
    _library.repro_give_up(_one_line(work))


@lru_cache(maxsize=None)
def record(kind: str, what: str) -> None:
    """Write a line to the journal, once."""
    _library.repro_record(kind.encode(), _one_line(what))


def _older_storage_of(tensor: Any) -> Any:
    return tensor._storage()._untyped() if hasattr(tensor._storage(), "_untyped") else tensor._storage()


storage_of = getattr(torch.Tensor, "untyped_storage", _older_storage_of)


def on_host(tensor: Any) -> Any:
    """A CPU tensor over the same bytes. It does not keep them alive."""
    if not tensor.is_cuda:
        return tensor
    storage, width = storage_of(tensor), tensor.element_size()
    size = storage.nbytes() // width * width
    if not size:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU)
    address = _library.repro_bytes_of(storage.data_ptr(), size)
    if not address:
        raise UnknownError("its storage is not within one allocation")
    # One type serves for every size, since ctypes is slow to make another.
    memory = (ctypes.c_char * (1 << 48)).from_address(address)
    whole = torch.frombuffer(memory, dtype=tensor.dtype, count=size // width)
    view = whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    if tensor.is_conj():
        view = view.conj()
    return torch._neg_view(view) if tensor.is_neg() else view

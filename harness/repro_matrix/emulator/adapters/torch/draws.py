"""Random numbers. They follow the CUDA generator's seed and state, but are not those that a GPU draws."""

import hashlib
import os
import threading
from contextlib import contextmanager
from typing import Any, Iterator, Set

import torch

from . import emulator

SALT = os.environ.get("REPRO_EMULATOR_FILL", "0").encode()
"""So that the reruns with other invented values also draw other numbers."""
_lock = threading.RLock()
_unseeded: Set[int] = set()


def remember_unseeded() -> None:
    """Note the seeds that torch picks at random. After one of those, no check can expect certain numbers."""

    def remember() -> None:
        _unseeded.update(generator.initial_seed() for generator in torch.cuda.default_generators)

    # As CUDA starts, and before any seed that the user has asked for is set.
    torch.cuda._queued_calls.append((remember, []))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend the CPU's generator, since many operators cannot be given another."""
    with _lock:
        before = torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.default_generator.set_state(before)


class Draw:
    """One operator's use of a generator. Make it before the rehearsal, which moves the generator on."""

    def __init__(self, device: Any, arguments: Any) -> None:
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        given = [each for each in arguments if isinstance(each, torch.Generator)]
        generators = [*given, *torch.cuda.default_generators[index : index + 1]]
        self._generator = generators[0] if generators else None  # or the rehearsal will say what is wrong
        self._state = self._read_state()

    def _read_state(self) -> bytes:
        return bytes(self._generator.get_state().tolist() if self._generator else ())

    @contextmanager
    def on_cpu(self) -> Iterator[None]:
        assert self._generator
        with seeded(int.from_bytes(hashlib.sha256(self._state + SALT).digest()[:7], "big")):
            fresh = torch.default_generator.get_state()
            yield
            if torch.equal(fresh, torch.default_generator.get_state()):
                return
        if self._generator.initial_seed() not in _unseeded:
            emulator.record("drawn", "seeded random numbers")
        if self._read_state() == self._state:  # cuDNN's dropout keeps a state of its own
            state = self._generator.get_state()
            state[-8:].view(torch.int64).add_(4)  # it ends with its offset
            self._generator.set_state(state)

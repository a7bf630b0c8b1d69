"""Gives a copy the global random generators that a cold process would have: seeded alike, or afresh."""

import random
import sys
from functools import partial
from typing import Any, Callable, List, Tuple

WORDS = 624  # in a Mersenne Twister, which both Python and NumPy use
BLOCKS_FOLLOWED = 200


def _leads_to(start: Tuple[int, ...], now: Tuple[int, ...]) -> bool:
    """Whether drawing numbers, with no seeding, takes a twister from one state to the other."""
    twister = random.Random(0)
    twister.setstate((3, (*start[:WORDS], WORDS), None))
    for _ in range(BLOCKS_FOLLOWED):
        if twister.getstate()[1][:WORDS] == now[:WORDS]:
            return True
        twister.getrandbits(32 * WORDS)
    return False


def _numpy_is_unseeded(module: Any) -> bool:
    twister = getattr(getattr(module, "_rand", None), "_bit_generator", None)
    entropy = getattr(twister, "_seed_seq", None)  # seeding drops it
    if twister is None or entropy is None or type(twister).__name__ != "MT19937":
        return False
    start, now = (tuple(each.state["state"]["key"].tolist()) for each in (type(twister)(entropy), twister))
    return _leads_to(start, now)


class Seeds:
    def __init__(self) -> None:
        self._start = random.getstate()[1]

    def plan(self) -> List[Callable[[], object]]:
        """What each copy must call. Python reseeds `random` in a fork, whether or not it was seeded."""
        state = random.getstate()
        steps: List[Callable[[], object]] = [
            random.seed if _leads_to(self._start, state[1]) else partial(random.setstate, state)
        ]
        numpy = sys.modules.get("numpy.random.mtrand")
        if numpy and _numpy_is_unseeded(numpy):
            steps.append(numpy.seed)
        torch = getattr(sys.modules.get("torch._C"), "default_generator", None)
        if torch and torch.initial_seed() >> 32:  # it gives itself 64 bits, and people give it fewer
            steps.append(torch.seed)
        return steps

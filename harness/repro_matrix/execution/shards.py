"""Splits a run between machines. Each works out the same split from the matrix alone."""

import heapq
import re
from collections.abc import Sequence

from more_itertools import map_reduce

from repro_matrix.errors import ConfigError
from repro_matrix.spec.cell import Cell

MAX_SHARDS = 10_000


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text.strip(), re.ASCII)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise ConfigError(f"--shard {text}: write I/N, with I from 1 to N, as in --shard 2/4.")
    return int(found[1]), int(found[2])


def by_image(cells: Sequence[Cell]) -> list[list[Cell]]:
    return list(
        map_reduce(cells, lambda c: (c.environment.digest, c.environment.apt, c.environment.base)).values()
    )


def split(cells: Sequence[Cell], count: int) -> dict[str, int]:
    """Each cell's shard, from 1. An image's cells stay together; the largest go first, to the emptiest."""
    loads = [(0, index) for index in range(1, count + 1)]
    shards: dict[str, int] = {}
    for group in sorted(by_image(cells), key=len, reverse=True):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + len(group), index))
        shards |= dict.fromkeys((cell.id for cell in group), index)
    return shards

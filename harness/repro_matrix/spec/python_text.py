"""A user's Python file as a syntax tree."""

import ast
import warnings
from functools import lru_cache
from pathlib import Path

from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.text import read_bytes

MAX_BYTES = 4 * 2**20
"""A tree takes up to 400 times the memory of its source."""


def parse_python(path: Path) -> ast.Module:
    """Raises SyntaxError or ValueError if this Python cannot read it. Never change the shared tree."""
    with within_limits(path):
        return _parsed(read_bytes(path, MAX_BYTES))


@lru_cache(maxsize=4)
def _parsed(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except MemoryError as error:  # how the parser says that its own stack is full
        raise RecursionError from error

"""Globs over ids. Only `*` and `?` are special, since pytest puts brackets in test names."""

import re
from functools import lru_cache
from typing import Pattern


@lru_cache(maxsize=4096)
def _regex(pattern: str, ending: str = "") -> Pattern[str]:
    """Text between two stars is taken at its first occurrence, and never tried again.

    Plain `.*` would take exponential time. A lookahead and its backreference stand in for an atomic group,
    which Python 3.6 lacks.
    """
    first, *rest = [".".join(map(re.escape, part.split("?"))) for part in re.split(r"\*+", pattern)]
    middle = ["(?=(?P<g{0}>.*?{1}))(?P=g{0})".format(number, part) for number, part in enumerate(rest[:-1])]
    last = ".*" + rest[-1] if rest else ""
    return re.compile(first + "".join(middle) + last + ending, re.DOTALL)


def glob_matches(pattern: str, name: str) -> bool:
    return _regex(pattern).fullmatch(name) is not None


def covers(pattern: str, check: str) -> bool:
    """Whether the pattern names this check, or the file, class or parametrised test that holds it."""
    if pattern.endswith("::*") and "::" not in check:
        pattern = pattern[:-3]
    return _regex(pattern, r"(::.*|\[.*\])?").fullmatch(check) is not None


def selects(pattern: str, check: str) -> bool:
    """As `covers`, but the file and class may be left out. For the command line."""
    parts = check.split("::")
    return any(covers(pattern, "::".join(parts[start:])) for start in range(len(parts)))


def may_reach(pattern: str, file: str) -> bool:
    """Whether the pattern could select a check in this file, judged without importing it."""
    head = pattern.split("::")[0]
    return not head.endswith(".py") or glob_matches(head, file)

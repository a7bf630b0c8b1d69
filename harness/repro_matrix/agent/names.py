"""Globs over ids. Only `*` and `?` are special, since pytest puts brackets in test names."""

import re


def _regex(pattern: str) -> str:
    return ".*".join(".".join(map(re.escape, part.split("?"))) for part in re.split(r"\*+", pattern))


def glob_matches(pattern: str, name: str) -> bool:
    return re.fullmatch(_regex(pattern), name, re.DOTALL) is not None


def covers(pattern: str, check: str) -> bool:
    """Whether the pattern names this check, or the file, class or parametrised test that holds it."""
    if pattern.endswith("::*") and "::" not in check:
        pattern = pattern[:-3]
    return re.fullmatch(_regex(pattern) + r"(::.*|\[.*\])?", check, re.DOTALL) is not None


def selects(pattern: str, check: str) -> bool:
    """As `covers`, but the file and class may be left out. For the command line."""
    parts = check.split("::")
    return any(covers(pattern, "::".join(parts[start:])) for start in range(len(parts)))


def may_reach(pattern: str, file: str) -> bool:
    """Whether the pattern could select a check in this file, judged without importing it."""
    head = pattern.split("::")[0]
    return not head.endswith(".py") or glob_matches(head, file)

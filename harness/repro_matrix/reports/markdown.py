"""Markdown in which text from a check or a report stays text."""

import re

from repro_matrix.reports.digest import legible
from repro_matrix.results.observation import Failure

MAX_FAILURE_LINES = 12


def span(text: str) -> str:
    """Inline, outside a table."""
    words = " ".join(legible(text).replace("`", "'").split())[:300]
    return f"`{words}`" if words else ""


def code(text: str) -> str:
    """Inline, and safe in a table."""
    return span(text.replace("|", r"\|"))


def fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def failure_block(failure: Failure) -> str:
    said = re.sub(r"/[^\s'\"(]{0,400}/(?=site-packages/)", ".../", legible(str(failure)))
    lines = [line[:400] for line in said.splitlines() if line.strip()]
    if len(lines) > MAX_FAILURE_LINES:
        lines[MAX_FAILURE_LINES // 2 : -MAX_FAILURE_LINES // 2] = ["..."]
    return fenced("\n".join(lines), "text")

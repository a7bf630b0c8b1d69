"""What all text for a terminal shares."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from repro_matrix.results.verdict import Verdict

STYLES = {Verdict.PASSED: "green", Verdict.REPRODUCED: "cyan", Verdict.SKIPPED: "dim"}


def printable(text: str) -> str:
    """A check's words must not steer the terminal."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def style_of(verdict: Verdict) -> str:
    return STYLES.get(verdict) or ("bold red" if verdict.exit_status == 1 else "bold yellow")


def tally(verdicts: Iterable[Verdict] | Mapping[Verdict, int]) -> str:
    counts = Counter(verdicts)
    ordered = sorted(counts, key=lambda verdict: (verdict.exit_status == 0, list(Verdict).index(verdict)))
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ordered)

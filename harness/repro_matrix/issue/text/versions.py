"""Every version that a report gives, from its lists, its sessions and its sentences."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from repro_matrix.issue.text.comparisons import find_comparisons
from repro_matrix.issue.text.dumps import find_listed
from repro_matrix.issue.text.mentions import Mention, Weight
from repro_matrix.issue.text.prose import in_commands, in_sentences
from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.version_lines import imported_names

MAX_MENTIONS = 3000


def _mentions(
    lines: Sequence[Line], code: set[int], taken: set[int], known: Collection[str]
) -> Iterator[Mention]:
    listed: dict[int, list[Mention]] = {}
    for at, mention in find_listed(lines, code, known, imported_names(lines)):
        listed.setdefault(at, []).append(mention)
    listed |= find_comparisons(lines)
    for at, line in enumerate(lines):
        found = listed.get(at, [])
        text = line.text.partition("#")[2] if at in code else line.text
        if at not in taken and re.search(r"\d| install | add ", text):
            is_listing = any(mention.weight is Weight.LISTED for mention in found)
            found = [*found, *in_commands(text), *(() if is_listing else in_sentences(text, known))]
        for mention in found:
            yield mention if line.by_reporter else replace(mention, weight=Weight.BY_OTHERS)


def find_mentions(
    lines: Sequence[Line], code: set[int], taken: set[int], known: Collection[str]
) -> list[Mention]:
    """`code` and `taken` are the positions of code and of output. `known` are the packages that they name."""
    return list(dict.fromkeys(islice(_mentions(lines, code, taken, known), MAX_MENTIONS)))

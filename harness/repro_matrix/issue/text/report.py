"""A report as lines, each knowing its fence and its author."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from markdown_it import MarkdownIt

from repro_matrix.issue.text.cleanup import MAX_LINES, tidy, too_large

FENCE = "```"


@dataclass(frozen=True)
class Post:
    text: str
    by_reporter: bool = True


@dataclass(frozen=True)
class Line:
    text: str
    fence: int
    """Which fenced block it lies in, counted from 1; 0 for none. A fence's own lines are blank."""
    post: int
    by_reporter: bool


@dataclass(frozen=True)
class Report:
    lines: Sequence[Line]
    date: datetime | None = None
    url: str = ""

    @classmethod
    def of(cls, place: str, posts: Sequence[Post], date: datetime | None = None, url: str = "") -> "Report":
        if sum(len(post.text.splitlines()) for post in posts) > MAX_LINES:
            raise too_large(place)
        lines = [line for number, post in enumerate(posts) for line in _lines(post, number)]
        return cls(lines, date, url)

    @property
    def title(self) -> str:
        """The first heading or subject near the top; or else the first line. A bare issue form has none."""
        top = [line.text.strip() for line in self.lines[:30] if line.text.strip() and not line.fence]
        if top and top[0].startswith(("##", "**", "<")):
            return ""
        marked = (re.match(r"(?:# |Subject: )(.*)|(.* #\d+)$", text[:300]) for text in top)
        return next((found[1] or found[2] or "" for found in marked if found), top[0] if top else "")[:200]


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip())


def _fences_apart(lines: Sequence[str]) -> Iterator[str]:
    """People put code on a fence's own line, where Markdown would lose it."""
    for line in lines:
        before, fence, after = line.partition(FENCE)
        if not fence or "`" in after or before.endswith("`"):
            yield line
        elif before.strip(" -*") and not after.strip():
            yield from (before, FENCE)
        elif not before.strip() and re.match(r"(import|from|Traceback) |>>>", after):
            yield from (FENCE, after)
        else:
            yield line


def _lines(post: Post, number: int) -> Iterator[Line]:
    texts = [*_fences_apart(tidy(post.text).split("\n")), ""]
    # Fences alone: pasted output is not Markdown, and a list or some HTML would hide them.
    parser = MarkdownIt("zero").enable("fence").disable("inline")
    fences = [0] * len(texts)
    spans = (token.map for token in parser.parse("\n".join(texts)) if token.type == "fence" and token.map)
    for count, (start, end) in enumerate(spans, 1):
        fences[start:end] = [count] * (end - start)
        for edge in (start, end - 1):
            if texts[edge].lstrip().startswith((FENCE, "~~~")):
                texts[edge] = ""
    for text, fence in zip(texts, fences, strict=True):
        yield Line(text.rstrip(), fence, number, post.by_reporter)

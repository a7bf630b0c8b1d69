"""A report as lines, each knowing its fence and its author."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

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
    info: str = ""
    """What follows its fence's opening marks, such as `python`."""
    fence_start: int = 0
    """The position of those marks."""


@dataclass(frozen=True)
class Report:
    lines: Sequence[Line]
    date: datetime | None = None
    url: str = ""
    folder: Path | None = None
    """Where the report's file lies, if it is one."""

    @classmethod
    def of(cls, place: str, posts: Sequence[Post], date: datetime | None = None, url: str = "") -> "Report":
        if sum(len(post.text.splitlines()) for post in posts) > MAX_LINES:
            raise too_large(place)
        lines: list[Line] = []
        for number, post in enumerate(posts):
            lines += _lines(post, number, len(lines))
        return cls(lines, date, url)

    def followed_by(self, text: str) -> "Report":
        """With one more post of the reporter's."""
        number = self.lines[-1].post + 1 if self.lines else 0
        return replace(self, lines=[*self.lines, *_lines(Post(text), number, len(self.lines))])

    @property
    def title(self) -> str:
        """The first heading or subject near the top; or else the first line. A bare issue form has none."""
        top = [line.text.strip() for line in self.lines[:30] if line.text.strip() and not line.fence]
        if top and top[0].startswith(("##", "**", "<")):
            return ""
        marked = (re.match(r"(?:# |Subject: )(.*)|(.* #\d+)$", text[:300]) for text in top)
        return next((found[1] or found[2] or "" for found in marked if found), top[0] if top else "")[:200]


def passages(lines: Sequence[Line]) -> Iterator[list[int]]:
    """The positions of each fence, and of each stretch of a post between fences."""
    for _, positions in groupby(range(len(lines)), lambda at: (lines[at].post, lines[at].fence)):
        yield list(positions)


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


def _lines(post: Post, number: int, offset: int) -> list[Line]:
    texts = [*_fences_apart(tidy(post.text).split("\n")), ""]
    lines = [Line(text.rstrip(), 0, number, post.by_reporter) for text in texts]
    # Fences alone: pasted output is not Markdown, and a list or some HTML would hide them.
    parser = MarkdownIt("zero").enable("fence").disable("inline")
    tokens = parser.parse("\n".join(texts))
    fences = (
        (token.map, token.info.strip()[:200]) for token in tokens if token.type == "fence" and token.map
    )
    for count, ((start, end), info) in enumerate(fences, 1):
        for at in range(start, end):
            is_mark = at in (start, end - 1) and texts[at].lstrip().startswith((FENCE, "~~~"))
            text = "" if is_mark else lines[at].text
            lines[at] = Line(text, count, number, post.by_reporter, info, offset + start)
    return lines

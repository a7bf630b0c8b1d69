"""Looks for texts in what a check prints, while it prints, so that no part of a long output is missed."""

import codecs
import re
from typing import Dict, Pattern, Sequence

COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
SPACE = re.compile(r"\s+")
NOT_AFTER_A_NUMBER = r"(?<!\d)(?<!\d\.)(?<!(?<![\w-])-)"
NOT_BEFORE_A_NUMBER = r"(?!\d|\.\d|[eE][-+]?\d)"
CONTEXT = 60
"""Characters that are kept on each side of a text that was found."""


def plain(text: str) -> str:
    """The text without colours, and with one space for each run of white space."""
    return SPACE.sub(" ", COLOUR.sub("", text))


def _pattern(text: str, whole_words: bool) -> Pattern[str]:
    """A number is always matched whole, so that 0.5 is found neither in 0.55 nor in -0.5."""
    text = plain(text).strip()
    before = NOT_AFTER_A_NUMBER if text[:1].isdigit() else ""
    after = NOT_BEFORE_A_NUMBER if text[-1:].isdigit() else ""
    if re.search(r"\d\.$", text):
        after = r"(?!\d)"
    if whole_words and text[:1].isalnum():
        before += r"(?<!\w)"
    if whole_words and text[-1:].isalpha():
        after += r"(?!\w)"
    return re.compile(before + re.escape(text) + after)


def occurs(text: str, printed: str) -> bool:
    """Whether the text was printed, and not only as a part of a longer word or number."""
    return _pattern(text, True).search(plain(printed)) is not None


class Scanner:
    """Reads one stream."""

    def __init__(self, texts: Sequence[str], whole_words: bool) -> None:
        self.found: Dict[str, str] = {}  # by text: what was printed around it
        self._sought = {text: _pattern(text, whole_words) for text in texts}
        self._keep = max(map(len, texts), default=0) + 3 * CONTEXT
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._window = ""
        self._start = 0

    def add(self, data: bytes, is_last: bool = False) -> None:
        if not self._sought:
            return
        window = plain(self._window + self._decoder.decode(data, is_last))
        for text, pattern in list(self._sought.items()):
            found = pattern.search(window, self._start)
            # Near the end, what comes next may show that it is a part of a longer number.
            if found and (is_last or found.end() + CONTEXT <= len(window)):
                self.found[text] = window[max(0, found.start() - CONTEXT) : found.end() + CONTEXT].strip()
                del self._sought[text]
        if len(window) > self._keep:
            self._start = CONTEXT // 2  # what came before these characters is no longer known
        self._window = window[-self._keep :]

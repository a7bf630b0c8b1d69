"""Text as it was mailed or copied from a terminal, turned into the text that was meant."""

import re
from collections.abc import Iterator
from itertools import groupby

from repro_matrix.errors import ConfigError

MAX_BYTES = 2**20
MAX_LINES = 20_000
MAX_QUOTE_DEPTH = 8
COLOUR = re.compile(
    r"[\x1b\u241b\ufffd]\[[0-9;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\x1b\(B"
)
INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
LOG_PREFIX = re.compile(
    r"""^(?: \d{4}-\d\d-\d\dT[\d:.]{8,20}Z      # a CI log
           | \[rank\d+\]:                       # torchrun
           | \([\w ]{0,40}pid=\d+[^)\n]{0,40}\) # Ray
           | \#\d+\ \d+\.\d+                    # docker build
           | [\w.-]{1,60}[_-]\d{1,3}\ +\|       # docker compose
           | \[ERROR\]
        )\ """,
    re.MULTILINE | re.VERBOSE,
)
TEMPLATE_ADVICE = re.compile(r"^[ \t]{0,8}<!--.{0,5000}?-->", re.MULTILINE | re.DOTALL)
GROUP = re.compile(r"(?m)^ {0,8}\+ Exception Group (Traceback.*\n(?: {0,8}\| .*\n)+)(?: {0,16}[+|].*\n?)*")
COMMENT = re.compile(r"(?P<indent>[ \t]{0,40})#+>? ?(?P<text>.*)")
TRACEBACK_STARTS = re.compile(
    r'.{0,80}Traceback \(most recent call last\)|\s{0,8}File "[^"]{1,500}", line \d'
)
TRACEBACK_ENDS = re.compile(r"\s{0,4}(?:[\w.]{1,200}: |[\w.]{0,200}(?:Error|Exception|Interrupt):?$)")
PROMPT = re.compile(r">>>(?: |$)")


def too_large(place: str) -> ConfigError:
    advice = "Cut its logs down to the traceback and the list of versions."
    limits = f"{MAX_BYTES >> 20} MiB and {MAX_LINES:,} lines"
    return ConfigError(f"{place}: a report may hold {limits}, and this has more. {advice}")


def tidy(text: str) -> str:
    text = re.sub(r"\r\r?\n|[\r\u2028]", "\n", text)
    text = INVISIBLE.sub("", COLOUR.sub("", text)).replace("\u00a0", " ")
    lines = text.split("\n")
    for _ in range(MAX_QUOTE_DEPTH):
        lines = _unquoted(lines)
    text = TEMPLATE_ADVICE.sub("", LOG_PREFIX.sub("", "\n".join(_uncommented(lines))))
    return GROUP.sub(lambda group: re.sub(r"(?m)^ *\| ", "", group[1]) + "\n", text)


def _uncommented(lines: list[str]) -> Iterator[str]:
    """A traceback that was pasted into a script as comments, as it was printed."""
    inside = chained = False
    for line in lines:
        comment = COMMENT.match(line)
        if not comment:
            inside = chained = False
            yield line
            continue
        text = comment["text"]
        if chained and text.lstrip().startswith(("During handling of", "The above exception")):
            yield comment["indent"] + text
        elif inside and TRACEBACK_ENDS.match(text) and not text.strip().startswith(("else:", "try:")):
            inside, chained = False, True
            yield from (comment["indent"] + text, "")  # the code that follows is not part of its message
        elif inside or TRACEBACK_STARTS.match(text):
            inside = True
            yield comment["indent"] + text
        else:
            yield line


def _unquoted(lines: list[str]) -> list[str]:
    """One level less. A lone `>` line is pytest's marker or a continued comparison, and stays."""
    result = []
    for quoted, group in groupby(lines, lambda line: line.startswith(">") and not PROMPT.match(line)):
        run = list(group)
        gap = " " if all(line[1:2] in ("", " ", ">") for line in run) else ""
        result += [line[1:].removeprefix(gap) for line in run] if quoted and len(run) > 1 else run
    return result

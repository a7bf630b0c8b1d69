"""Tracebacks as Python, IPython and pytest print them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from repro_matrix.issue.text.report import Line, indent_of

MAX_WIDTH = 2000
MAX_MESSAGE_LINES = 80
FRAMES = tuple(
    re.compile(pattern)
    for pattern in (
        r'File ["“](?P<path>[^"”]+)["”], line (?P<line>\d{1,7})'
        r"(?:,? in (?P<function>(?:init )?\S+)(?: (?P<source>.*))?)?$",
        r"File (?P<path>[^\"]+?\.pyx?):(?P<line>\d{1,7})(?:, in (?P<function>[\w.<>]+).*)?$",
        r"(?:Cell|Input) (?P<path>In ?\[\d+\])",
        r"(?P<path>(?:[/~]|[A-Za-z]:\\).*?\.py|<ipython-input\S+>) in (?P<function>[\w.<>]+)",
        r"(?P<path>\S+\.py):(?P<line>\d{1,7}): in (?P<function>\S+)$",
    )
)
HEADER = re.compile(r"Traceback \((most recent call last|innermost last)\)")
NAMED_HEADER = re.compile(r"\s{0,40}([A-Z]\w{1,80}) {1,200}Traceback \(most recent")
CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
NUMBERED = re.compile(r"(?P<arrow>-+> *)?(?P<line>\d{1,7})(?: (?P<source>.*))?$")
FILLER = re.compile(r"[\s^~.…()_-]*$|\[.*\]$")
RAISED = re.compile(r"(?:E\s+)?(?P<module>(?:[\w<>]+\.)*)(?P<type>[A-Za-z_]\w*)(?::\s*(?P<message>.*))?$")
EXCEPTION_NAME = re.compile(r"[A-Z_]\w*(Error|Exception)$|Exception$|KeyboardInterrupt$")
NEW_INPUT = re.compile(r"\s*(>>>|\$ |In \[\d+\]:|import \w|from [\w.]+ import )")


@dataclass(frozen=True)
class Frame:
    path: str
    line: int | None
    function: str
    source: str = ""

    @property
    def installed(self) -> str | None:
        """Its path inside a wheel, if it came from one."""
        found = re.search(r"(?:site|dist)-packages/(?:[^/]+\.egg/)?(.+)", self.path)
        return found[1] if found else None


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    frames: Sequence[Frame]
    position: int


@dataclass
class Tracebacks:
    raised: list[Raised] = field(default_factory=list)
    """The last of each chain."""
    frames: list[tuple[int, Frame]] = field(default_factory=list)
    """Every one, with its position."""
    taken: set[int] = field(default_factory=set)
    """The positions of their lines, which are neither code nor prose."""


def _frame(text: str) -> Frame | None:
    for pattern in FRAMES:
        if found := pattern.match(text[:500]):
            parts = found.groupdict()
            line = int(parts["line"]) if parts.get("line") else None
            return Frame(
                re.sub(r"\\+", "/", found["path"]),
                line,
                parts.get("function") or "",
                parts.get("source") or "",
            )
    return None


def _message_end(lines: Sequence[Line], start: int, first: str) -> int:
    """Outside a fence, the reporter's own words may follow at once, so only what is indented belongs."""
    opening, end = lines[start], start + 1
    awaited = not first or first.endswith(":")
    for position in range(start + 1, min(len(lines), start + MAX_MESSAGE_LINES)):
        line = lines[position]
        text = line.text[:MAX_WIDTH]
        if (line.fence, line.post) != (opening.fence, opening.post):
            break
        if not text:
            continue
        if opening.text.startswith("E ") and not text.startswith("E"):
            break
        if HEADER.search(text) or CHAINED.search(text) or NEW_INPUT.match(text):
            break
        adjacent, indented = position == end, indent_of(text) > indent_of(opening.text)
        if not (
            indented or (adjacent and line.fence) or (awaited and end == start + 1 and ":" in opening.text)
        ):
            break
        end = position + 1
    return end


class _Reader:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self.found = Tracebacks()
        self._start = 0
        """Where the present traceback begins among all the frames."""
        self._depth: int | None = None
        """The indent of its frames. None outside a traceback."""

    def step(self, position: int) -> int:
        """Read the line at this position, and give the position of the next."""
        whole = self._lines[position].text[:MAX_WIDTH]
        text, frames = whole.strip(), self.found.frames
        if not text:
            return position + 1
        if CHAINED.search(text):
            del self.found.raised[-1:]
        elif HEADER.search(text):
            self._start, self._depth = len(frames), indent_of(whole) + 2
        elif frame := _frame(text):
            self._start = len(frames) if self._depth is None else self._start
            frames.append((position, frame))
            self._depth = indent_of(whole)
        elif not self._is_source(whole, position):
            return self._raised(text, position)
        self.found.taken.add(position)
        return position + 1

    def _is_source(self, whole: str, position: int) -> bool:
        if self._depth is None:
            return False
        text, frames = whole.strip(), self.found.frames
        if FILLER.match(text) or len(frames) == self._start:
            return bool(FILLER.match(text))
        at, frame = frames[-1]
        if numbered := NUMBERED.match(text):
            if numbered["arrow"]:
                source = (numbered["source"] or "").strip()
                frames[-1] = at, Frame(frame.path, int(numbered["line"]), frame.function, source)
            return True
        # Pasting outside a fence loses the indents.
        is_next = position == at + 1 and not (RAISED.match(text) or frame.path.startswith("<"))
        if indent_of(whole) <= self._depth and not is_next:
            return False
        if position == at + 1:
            frames[-1] = at, Frame(frame.path, frame.line, frame.function, text)
        return True

    def _raised(self, text: str, position: int) -> int:
        frames = [frame for _, frame in self.found.frames[self._start :]] if self._depth is not None else []
        self._depth = None
        text = re.sub(r"^E\s+(?=assert )", "AssertionError: ", text)
        found = RAISED.match(text.strip("`*") if text[0] in "`*" else text)
        if not found:
            return position + 1
        name, first = found["type"], found["message"] or ""
        follows_frames = frames and (
            found["module"] or re.match(r"_?[A-Z]" if first else r"[A-Z]\w+[A-Z]", name)
        )
        if not (follows_frames or EXCEPTION_NAME.match(name)):
            return position + 1
        end = _message_end(self._lines, position, first)
        rest = [re.sub(r"^E\s+", "", line.text[:MAX_WIDTH]) for line in self._lines[position + 1 : end]]
        self.found.raised.append(Raised(name, "\n".join([first, *rest]).strip(), frames, position))
        self.found.taken.update(range(position, end))
        return end


def _cut_short(lines: Sequence[Line], found: Tracebacks) -> list[Raised]:
    """IPython names the class above the frames, so the last traceback tells it even without its last line."""
    headers = [(at, named) for at in sorted(found.taken) if (named := NAMED_HEADER.match(lines[at].text))]
    if not headers or any(each.position > headers[-1][0] for each in found.raised):
        return []
    start, named = headers[-1]
    frames = [frame for at, frame in found.frames if at > start]
    return [Raised(named[1], "", frames, start)] if frames else []


def find_tracebacks(lines: Sequence[Line]) -> Tracebacks:
    reader, position = _Reader(lines), 0
    while position < len(lines):
        position = reader.step(position)
    found = reader.found
    found.raised += _cut_short(lines, found)
    return found

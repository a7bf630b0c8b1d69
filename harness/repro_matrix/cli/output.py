"""Where words go: the report to standard output, unless JSON has it, and the rest to standard error."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from repro_matrix.errors import ConfigError
from repro_matrix.reports.terminal import aligned, inert, printable
from repro_matrix.results.documents import Document, pieces, write_json

PLAIN_WIDTH = 120
NEVER_REPORTS = (".py", ".yaml", ".yml", ".lock", ".toml", ".sqlite")


def require_writable(flag: str, path: Path) -> None:
    """It leaves no empty file, which would count as one of the project's."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        existed = os.path.lexists(path)
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise ConfigError(
            f"{flag} {path}: cannot be written: {error.strerror}. Choose another file."
        ) from error


class _LogLines(logging.Handler):
    """Prints through the console, which keeps the lines clear of a progress bar."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self.setFormatter(logging.Formatter("%(asctime)s %(module)s: %(message)s", "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(inert(Text(printable(self.format(record)), "dim")))


class Output:
    def __init__(self, json_target: str | None) -> None:
        self.json_target = json_target
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        self.errors = Console(stderr=True, soft_wrap=True, highlight=False)
        self._report = self.errors if json_target == "-" else Console(soft_wrap=True, highlight=False)

    def show_log(self) -> None:
        """Show our own log alone, since a library's may hold an index's token."""
        logger = logging.getLogger("repro_matrix")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(_LogLines(self.errors))

    @property
    def has_json_file(self) -> bool:
        return self.json_target not in (None, "-") and os.path.isfile(self.json_target)

    @property
    def width(self) -> int:
        return self._report.width if self._report.is_terminal or "COLUMNS" in os.environ else PLAIN_WIDTH

    def require_writable(self, arguments: Sequence[str]) -> None:
        """Asked before the work, so that an hour's results are not lost to a typing slip."""
        if self.json_target not in (None, "-"):
            path = Path(self.json_target)
            uses = path.is_file() and sum(os.path.isfile(word) and path.samefile(word) for word in arguments)
            if uses > 1 or (uses and path.suffix in NEVER_REPORTS):
                self.json_target = None  # or the error itself would be written over it
                raise ConfigError(f"--json {path}: that file has another use. Choose another.")
            require_writable("--json", path)

    def show(self, lines: Iterable[Text]) -> None:
        if self._report.color_system:
            text = Text("\n").join(lines)
        else:  # rich would be slow to lay out styles that it then drops
            text = Text("\n".join(line.plain for line in lines))
        self._report.print(inert(text))

    def columns(self, rows: Sequence[Sequence[str]]) -> None:
        self.show(aligned(rows))

    def json(self, document: Document) -> None:
        if self.json_target == "-":
            # GitHub's runner obeys `##[` anywhere in a line. This is the same JSON without it.
            sys.stdout.writelines(piece.replace("##[", r"#\u0023[") for piece in pieces(document))
            sys.stdout.flush()
        elif self.json_target:
            write_json(Path(self.json_target), document)

    def complain(self, message: str) -> None:
        self.errors.print(inert(Text.assemble(("error: ", "bold red"), printable(message))))

    def fail(self, message: str, status: int) -> int:
        self.complain(message)
        with suppress(OSError):
            self.json({"error": {"message": message}})
        return status

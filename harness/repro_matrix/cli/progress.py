"""Progress bars on a terminal; one plain line an event anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from repro_matrix.monitor import Monitor
from repro_matrix.reports.terminal import inert, printable

WORTH_TELLING = 10.0
"""Seconds. A shorter step gets no closing line."""
QUIET_CELL = 60.0
"""Seconds that a cell's checks may run before it is said how far they are."""


def time_left(since_first: float, done: int, total: int) -> str:
    """The end of a line, if the rest would take a minute or more at the pace since the first finished.

    The time before that is left out, because several share it, and it holds what is done only once.
    """
    minutes = since_first / max(1, done - 1) * (total - done) / 60
    return f" (about {minutes:.0f} min left)" if minutes >= 1 else ""


def checks_run(done: int, left: int) -> str:
    """`left` is a lower bound, since later files may not have been collected yet."""
    return f"{done} done" + (f", at least {left} to go" if left else "")


class Lines(Monitor):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._total = self._done = 0
        self._unit = ""
        self._first_done = 0.0
        self._first_check: dict[str, float] = {}
        self._last_told: dict[str, float] = {}

    def begin(self, total: int, unit: str) -> None:
        self._total, self._unit = total, unit

    def advance(self, summary: str) -> None:
        with self._guard:
            self._done += 1
            position = f"[{self._done}/{self._total}]"
            self._first_done = self._first_done or time.monotonic()
            left = time_left(time.monotonic() - self._first_done, self._done, self._total)
        self.note(f"{position} {summary}{left}")

    def checked(self, cell: str, done: int, left: int) -> None:
        now = time.monotonic()
        if done == 1:
            self._first_check[cell] = self._last_told[cell] = now
        elif now - self._last_told[cell] >= QUIET_CELL:
            self._last_told[cell] = now
            wait = time_left(now - self._first_check[cell], done, done + left)
            self.detail(f"{cell}: {checks_run(done, left)}{wait}")

    def detail(self, text: str) -> None:
        self.note(f"  {text}")

    def note(self, text: str) -> None:
        self._console.print(inert(Text(printable(text))))

    def status(self, text: str) -> None:
        self.note(f"  {text}")

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        self.checkpoint()
        started = time.monotonic()
        self.note(f"{text} ...")
        yield
        if (seconds := time.monotonic() - started) > WORTH_TELLING:
            self.note(f"{text} took {seconds:.0f} s")


class BriefLines(Lines):
    """Says what has finished, and not what has begun."""

    step = Monitor.step
    detail = Monitor.detail


class Bars(Lines):
    def __init__(self, progress: Progress) -> None:
        super().__init__(progress.console)
        self._progress = progress
        self._overall: TaskID | None = None
        self._cells: dict[str, TaskID] = {}

    def begin(self, total: int, unit: str) -> None:
        super().begin(total, unit)
        self._overall = self._progress.add_task(f"0/{total} {unit}", total=total)

    def status(self, text: str) -> None:
        if self._overall is None:
            self._overall = self._progress.add_task(printable(text), total=None)
        self._progress.update(self._overall, description=printable(text))

    def advance(self, summary: str) -> None:
        super().advance(summary)
        if self._overall is not None:
            self._progress.update(
                self._overall, advance=1, description=f"{self._done}/{self._total} {self._unit}"
            )

    def checked(self, cell: str, done: int, left: int) -> None:
        super().checked(cell, done, left)
        if cell in self._cells:
            text = printable(f"run {cell}: {checks_run(done, left)}")
            self._progress.update(self._cells[cell], description=text)

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        with self._bar(text):
            yield

    @contextmanager
    def running(self, cell: str) -> Iterator[None]:
        with self._bar(f"run {cell}") as task:
            self._cells[cell] = task
            try:
                yield
            finally:
                self._cells.pop(cell, None)

    @contextmanager
    def _bar(self, text: str) -> Iterator[TaskID]:
        with Monitor.step(self, text):
            task = self._progress.add_task(printable(text), total=None)
            try:
                yield task
            finally:
                self._progress.remove_task(task)


@contextmanager
def showing_progress(console: Console, *, brief: bool = False) -> Iterator[Monitor]:
    if not console.is_interactive:
        yield BriefLines(console) if brief else Lines(console)
        return
    columns = (
        SpinnerColumn(),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield Bars(progress)

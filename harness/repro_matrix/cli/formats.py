"""Shows a run's report on the terminal, and writes it in each format that was asked for."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.cli.output import NEVER_REPORTS, Output, require_writable
from repro_matrix.errors import ConfigError, Interrupted
from repro_matrix.reports.closing import render
from repro_matrix.results.documents import MARKUP_ENDING, run_document
from repro_matrix.results.run_result import RunResult, unfinished, without_results


@dataclass(frozen=True)
class Formats:
    junit: Path | None = None
    markdown: Path | None = None
    html: Path | None = None

    def checked(self, json: str | None, inputs: Sequence[Path]) -> "Formats":
        """Before the work, so that an hour's results are not lost to a typing slip."""
        taken = {os.path.realpath(path) for path in [*map(str, inputs), json] if path}
        for flag, path in vars(self).items():
            if path is None:
                continue
            if str(path) == "-":
                raise ConfigError(f"--{flag} -: only JSON can take standard output. Name a file.")
            if os.path.realpath(path) in taken or (path.suffix in NEVER_REPORTS and path.exists()):
                raise ConfigError(f"--{flag} {path}: that file has another use. Choose another.")
            taken.add(os.path.realpath(path))
            require_writable(f"--{flag}", path)
        return self

    def _write(self, report: RunResult) -> None:
        """Each library is imported only if it is needed."""
        if self.junit:
            from repro_matrix.reports.junit import junit

            self.junit.write_text(junit(report) + MARKUP_ENDING, encoding="utf-8")
        if self.markdown:
            from repro_matrix.reports.summary import summary

            self.markdown.write_text(summary(report) + MARKUP_ENDING, encoding="utf-8")
        if self.html:
            from repro_matrix.reports.html import page

            self.html.write_text(page(report) + MARKUP_ENDING, encoding="utf-8")

    def withdraw(self, output: Output) -> None:
        """Write over the last run's files now, since a run that is killed cannot."""
        stale = {flag: path for flag, path in vars(self).items() if path and path.is_file()}
        Formats(**stale)._write(unfinished())
        if output.has_json_file:
            output.json(run_document(unfinished()))

    @contextmanager
    def on_error(self) -> Iterator[None]:
        """Or the last run's files, which may be green, would pass for this one's."""
        try:
            yield
        except (Exception, Interrupted) as error:
            with suppress(OSError):
                self._write(without_results(str(error) or "interrupted"))
            raise

    def show(self, output: Output, report: RunResult, *, fold: bool = True, brief: bool = False) -> int:
        if output.json_target is not None:
            output.json(run_document(report))
        self._write(report)
        if report.error:
            output.complain(report.error)
        if report.results or not report.error:
            output.show(render(report, output.width, fold=fold, brief=brief))
        return report.exit_status

"""The folder that keeps a run's logs and its results file."""

import hashlib
import re
import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.documents import run_document, write_json
from repro_matrix.results.run_result import RunResult
from repro_matrix.system.files import replacing

RESULTS, UNFINISHED = "results.json", "unfinished.json"
ARTIFACTS = "artifacts"


def _slug(name: str) -> str:
    """A file name that no other name shares, even where the filesystem ignores case."""
    safe = re.sub(r"[^A-Za-z0-9_.,+-]+", "-", name.replace("::", "-"))[:80].strip("-.")
    plain = safe == name.replace("::", "-").replace("/", "-") == safe.lower() and "/" not in name
    return safe if plain else f"{safe}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def _heading(result: CheckResult) -> str:
    verdict = ": ".join(filter(None, [result.verdict, result.reason]))
    left_out = (
        f"left out in whole or in part, as no real GPU is used: {', '.join(result.left_out)}\n"
        if result.left_out
        else ""
    )
    return f"{result.cell}  {result.case}  {result.check}\n{verdict}\n{left_out}\n"


def _write_log(path: Path, result: CheckResult, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_heading(result) + body, encoding="utf-8", errors="replace")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, parent: Path, started: datetime | None = None) -> "RunFolder":
        try:
            (parent / "runs").mkdir(parents=True, exist_ok=True)
            (parent / ".gitignore").write_text("*\n")
            stamp = (started or datetime.now(UTC)).strftime("%Y%m%d-%H%M%S-")
            path = parent / "runs" / Path(tempfile.mkdtemp(prefix=stamp, dir=parent / "runs")).name
            path.chmod(parent.stat().st_mode & 0o777)

        except OSError as error:
            raise BrokenError(f"cannot keep logs in {parent}: {error.strerror}. Make it writable.") from error
        return cls(path)

    def log_of(self, key: Key) -> Path:
        cell, case, check = key
        return self.path.absolute().joinpath(*map(_slug, (*cell.split("/"), case)), _slug(check) + ".log")

    def artifacts_of(self, cell: str, case: str) -> Path:
        return self.path.absolute().joinpath(ARTIFACTS, *map(_slug, (*cell.split("/"), case)))

    def write_log(self, result: CheckResult, body: str) -> None:
        _write_log(self.log_of(result.key), result, body)

    def with_final_log(self, result: CheckResult) -> CheckResult:
        """Make the log of a result whose values were compared across cells state its final verdict.

        A log is written as its cell ends, before that comparison. A reused result's is copied, not changed.
        """
        if not (result.tolerances or result.drifted) or not (log := Path(result.log)).is_file():
            return result
        text, heading = log.read_text(encoding="utf-8", errors="replace"), _heading(result)
        # A results file from elsewhere may name any file as a log.
        if text.startswith(heading) or not text.startswith(heading.splitlines(keepends=True)[0]):
            return result
        log = self.log_of(result.key) if result.reused else log
        _write_log(log, result, text.partition("\n\n")[2])
        return replace(result, log=str(log))

    def save(self, run: RunResult, name: str = RESULTS) -> None:
        """Write it whole or not at all, since `repro report` takes the newest for the last run."""
        with replacing(self.path / name) as draft:
            write_json(draft, run_document(run))
        if name == RESULTS:
            (self.path / UNFINISHED).unlink(missing_ok=True)

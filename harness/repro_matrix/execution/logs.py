"""A run, and the folder that keeps its logs."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.execution.judge import Result
from repro_matrix.results.run_result import RunResult
from repro_matrix.system.owners import claim


def _slug(name: str) -> str:
    """A file name that no other name shares, even where the filesystem ignores case."""
    safe = re.sub(r"[^A-Za-z0-9_.,+-]+", "-", name.replace("::", "-"))[:80].strip("-.")
    plain = safe == name.replace("::", "-").replace("/", "-") == safe.lower() and "/" not in name
    return safe if plain else f"{safe}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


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
            claim(path)
        except OSError as error:
            raise BrokenError(f"cannot keep logs in {parent}: {error.strerror}. Make it writable.") from error
        return cls(path)

    def log_of(self, result: Result) -> Path:
        folders = map(_slug, (*result.cell.split("/"), result.seen.case))
        return self.path.joinpath(*folders, _slug(result.seen.check) + ".log")

    def write_log(self, result: Result) -> None:
        seen, path = result.seen, self.log_of(result)
        head = [
            f"{result.cell}  {seen.case}  {seen.check}",
            ": ".join(filter(None, [result.verdict, result.reason])),
        ]
        tail = [str(seen.failure)] if seen.failure and seen.failure.kind != "exception" else []
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([*head, "", seen.output, *tail, ""]), encoding="utf-8", errors="replace")


@dataclass(frozen=True)
class Run:
    results: Sequence[Result]
    """Those that were not reused."""
    folder: RunFolder
    report: RunResult
    error: ConfigError | None = None
    """A mistake that only running could reveal."""

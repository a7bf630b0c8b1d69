"""Which process a container, a folder or a child belongs to, and whether that process has ended."""

import hashlib
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

VARIABLE = "REPRO_OWNER"
CLAIM = ".repro-owner"


@dataclass(frozen=True)
class Owner:
    """A pid says little alone: it is reused, and machines and containers may share a hostname."""

    boot: str
    namespace: str
    pid: int
    started: str

    def __str__(self) -> str:
        return f"{self.boot}{self.namespace}-{self.pid}-{self.started}"

    @classmethod
    def named_in(cls, text: str) -> "Owner | None":
        found = re.match(r"(?:repro-)?([0-9a-f]{10})([0-9a-f]{6})-(\d{1,9})-([0-9a-f]{4})\b", text)
        return cls(found[1], found[2], int(found[3]), found[4]) if found else None

    def has_ended(self, was_ours: Callable[[str], bool]) -> bool:
        """False where we cannot tell. `was_ours` says whether another boot was one of this machine's."""
        if self.boot != me().boot:
            return was_ours(self.boot)
        if self.namespace != me().namespace:
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        fields = status_of(self.pid)
        return bool(fields) and (fields[0] == "Z" or _start(fields) != self.started)


def _short(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def status_of(pid: int) -> list[str]:
    """/proc/PID/stat, from the state on. Empty where there is no /proc."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _start(status: list[str]) -> str:
    return _short("".join(status[19:20]), 4)


@cache
def _identify(pid: int) -> Owner:
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    boot = socket.gethostname() + _read("/proc/sys/kernel/random/boot_id")
    return Owner(_short(boot, 10), _short(namespace, 6), pid, _start(status_of(pid)))


def me() -> Owner:
    return _identify(os.getpid())


def marked(env: Mapping[str, str]) -> dict[str, str]:
    """For a child that the next run should end if this process is killed."""
    return {**env, VARIABLE: str(me())}


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Mark a folder outside the store as in use by this process."""
    mark = folder.absolute() / CLAIM
    mark.write_text(str(me()), encoding="utf-8")
    try:
        yield
    finally:
        with suppress(OSError):
            mark.unlink()


def claimant(folder: Path) -> Owner | None:
    return Owner.named_in(_read(folder / CLAIM))

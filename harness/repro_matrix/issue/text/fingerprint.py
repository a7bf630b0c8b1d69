"""Identifies a release by a traceback's line numbers, reading single files from its wheels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.packages.index import Index, Release
from repro_matrix.packages.tags import has_linux_wheels

MAX_SERIES = 32
AT_ONCE = 4


def _telling(frames: Sequence[Frame]) -> list[Frame]:
    usable = (f for f in frames if f.line and (f.installed or "").endswith(".py"))
    return list(dict.fromkeys(f for f in usable if f.source or f.function.isidentifier()))[-20:]


def _fits(frame: Frame, content: bytes) -> bool:
    assert frame.line
    lines = content.decode("utf-8", "replace").split("\n")
    if frame.line > len(lines):
        return False
    if frame.source:
        return "".join(lines[frame.line - 1].split()) == "".join(frame.source.split())
    above = (line.strip() for line in reversed(lines[: frame.line]))
    return next((line for line in above if line.startswith("def ")), "").startswith(f"def {frame.function}(")


def _check(release: Release, frames: Sequence[Frame], index: Index) -> bool | None:
    """None where its wheel cannot be read in parts."""
    wheels = [file for file in release.files if file.package_type == "wheel"]
    wheel = max(wheels, key=lambda file: (has_linux_wheels([file]), "x86_64" in file.filename))
    found = index.members(wheel, {frame.installed or "" for frame in frames})
    return None if found is None else all(_fits(f, found.get(f.installed or "", b"")) for f in frames)


def identify(releases: Sequence[Release], frames: Sequence[Frame], index: Index) -> list[Release]:
    """Those that fit, oldest first, as `releases` are. Only the newest stretch that fits is looked for."""
    if not (frames := _telling(frames)):
        return []
    with_wheels = [r for r in releases if any(file.package_type == "wheel" for file in r.files)]
    series = [list(group) for _, group in groupby(with_wheels, lambda r: r.version.release[:2])]
    series = series[::-1][:MAX_SERIES]
    verdicts: dict[int, bool | None] = {}

    def fitting(batch: Sequence[Release]) -> list[Release]:
        fresh = [release for release in batch if id(release) not in verdicts]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            verdicts.update(
                zip(map(id, fresh), pool.map(lambda r: _check(r, frames, index), fresh), strict=True)
            )
        return [release for release in batch if verdicts[id(release)]]

    # Lines seldom move within a series, so its last release stands for it; failing that, its first.
    for end in (-1, 0):
        for start in range(0, len(series), AT_ONCE):
            batch = series[start : start + AT_ONCE]
            if hits := fitting([group[end] for group in batch]):
                kept = [release for group in batch[::-1] if group[end] in hits for release in group[-8:]]
                return fitting(kept) or hits[::-1]
            if all(verdict is None for verdict in verdicts.values()):
                return []
    return fitting([release for group in series[:2][::-1] for release in group[-8:]])

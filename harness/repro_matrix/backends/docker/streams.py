"""Layers that a builder writes to its output, so that a gigabyte is stored nowhere on its way to an image."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from repro_matrix.backends.docker.engine import Engine, asking, streaming
from repro_matrix.backends.images import Layer
from repro_matrix.system.processes import Completed


class _Output(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def _chunks(engine: Engine, container: str, command: Sequence[str]) -> Generator[bytes, None, None]:
    """It ends only if the command succeeded."""
    errors = bytearray()
    with engine.monitor.stoppable(lambda: engine.kill(container)), asking("pack a layer"):
        handle = engine.api.exec_create(container, command)
        with streaming(engine.api.exec_start(handle, stream=True, demux=True)) as frames:
            for out, err in frames:
                errors += err or b""
                if out:
                    yield out
        status = engine.api.exec_inspect(handle)["ExitCode"]
    Completed(-1 if status is None else status, "", errors.decode(errors="replace")).require("pack a layer")


def layers_from(engine: Engine, container: str, command: Sequence[str]) -> Generator[Layer, None, None]:
    """The command writes each as a line with its size, then the tar. Read each whole before the next."""
    with closing(_chunks(engine, container, command)) as chunks:
        output = io.BufferedReader(_Output(chunks))
        while line := output.readline():
            yield output, int(line)

"""A process's output, kept within bounds however much it prints."""

KEEP = 128 * 1024


class Capture:
    """Holds the first and the last KEEP bytes."""

    def __init__(self) -> None:
        self._head = b""
        self._tail = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        room = KEEP - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._tail) - KEEP
        if excess > 0:
            del self._tail[:excess]
            self._dropped += excess

    @property
    def is_cut(self) -> bool:
        return self._dropped > 0

    def copy(self) -> "Capture":
        twin = Capture()
        twin._head, twin._tail, twin._dropped = self._head, bytearray(self._tail), self._dropped
        return twin

    def text(self) -> str:
        gap = "\n[output truncated: {} bytes left out]\n".format(self._dropped) if self._dropped else ""
        return (self._head + gap.encode() + self._tail).decode("utf-8", "replace")

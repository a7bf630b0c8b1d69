"""What a search moves along: a line of environments, of which it probes a few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from repro_matrix.search.probes import ProbeRequest, Trial


class Axis(Protocol):
    @property
    def name(self) -> str:
        """What varies, such as a package's name."""

    def __len__(self) -> int: ...

    def label(self, position: int) -> str: ...

    def request(self, position: int) -> ProbeRequest: ...

    def second_request(self, position: int, first: Trial) -> ProbeRequest | None:
        """Another way to try a position whose first probe could not be judged."""


@dataclass(frozen=True)
class ListAxis:
    """Positions that the caller lists, such as how many packages are swapped."""

    name: str
    labels: Sequence[str]
    request_at: Callable[[int], ProbeRequest]

    def __len__(self) -> int:
        return len(self.labels)

    def label(self, position: int) -> str:
        return self.labels[position]

    def request(self, position: int) -> ProbeRequest:
        return self.request_at(position)

    def second_request(self, position: int, first: Trial) -> None:
        return None

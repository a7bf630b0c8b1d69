"""An environment that is ready, and how a program is started in it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro_matrix.devices.discovery import GpuAccess
from repro_matrix.spec.cell import Limits
from repro_matrix.system.archives import Files


@dataclass(frozen=True)
class BackendFeatures:
    """What a back end can do. Other code asks this, and never the back end's name."""

    installs: bool = True
    """It builds each environment from its lock."""
    hides_files: bool = False
    """A check cannot see this machine's files, and runs on Linux whatever this machine is."""
    blocks_network: bool = False
    limits_memory: bool = False
    """It enforces the memory limit with a cgroup. Otherwise the agent measures the processes."""
    limits_cpus: bool = False
    limits_processes: bool = False
    changes_user: bool = False
    """A check runs as a user of its own, and not as the caller."""
    renumbers_gpus: bool = False
    """A check sees only the GPUs that it is given, counted from 0."""
    keeps_variables: bool = False
    """A check inherits the caller's variables and home folder."""

    @property
    def is_container(self) -> bool:
        return self.hides_files and self.blocks_network

    @property
    def caveats(self) -> tuple[str, ...]:
        """What it cannot guarantee, in the words that results and `repro doctor` use."""
        guarantees = {
            "this machine's files are not hidden": self.hides_files,
            "the network is not blocked": self.blocks_network,
            "memory is measured, not capped": self.limits_memory,
            "CPU time is not capped": self.limits_cpus,
            "processes are not capped": self.limits_processes,
            "checks run as your user": self.changes_user,
        }
        return tuple(caveat for caveat, is_given in guarantees.items() if not is_given)


@dataclass(frozen=True)
class Launch:
    """Files to lay out in a fresh folder, and the conditions to run in there."""

    files: Files
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    network: bool = False
    data: Mapping[str, Path] = field(default_factory=dict)
    gpus: GpuAccess = field(default_factory=GpuAccess)
    input: deque[bytes] | None = None
    """For a program that reads its standard input. The reader of its lines may add to this after each."""

    def answering(self, lines: Iterable[bytes], write: Callable[[bytes], object]) -> Iterator[bytes]:
        """Yield the program's lines, and write all of `input` before waiting for the next."""
        for line in lines:
            yield line
            while self.input:
                with suppress(OSError):  # it has ended, and its status will say why
                    write(self.input.popleft())


@dataclass(frozen=True)
class EnvironmentInfo:
    """What a result says of where it ran. It can be pickled."""

    prefix: str = ""
    """The folder that the lock was installed in, as a check sees it."""
    image: str | None = None
    """The tag of the environment's image, whether or not that has been built."""
    base: str | None = None
    """The base image's digest."""
    apt: Mapping[str, str] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    """How it falls short of a confined machine of its platform."""


@dataclass(frozen=True, kw_only=True)
class PreparedEnvironment(ABC):
    python: str
    features: BackendFeatures
    info: EnvironmentInfo = field(default_factory=EnvironmentInfo)
    project: Path | None = None
    """A folder of this machine's, with the user's own project installed in it as in a prefix."""
    lists_imports: bool = False
    """Whether the agent should report the files that checks import, for later probes to compile."""

    @property
    def described(self) -> EnvironmentInfo:
        """Its `info`, with the caveats of its back end too."""
        return replace(self.info, caveats=(*self.info.caveats, *self.features.caveats))

    @abstractmethod
    def stream(
        self, launch: Launch, arguments: Sequence[str], silence: float
    ) -> Generator[bytes, None, None]:
        """Run Python and yield its lines. Raises BrokenError if it fails, or says nothing for too long."""

    @abstractmethod
    def interact(self, launch: Launch, command: Sequence[str], cwd: str) -> int:
        """Run a command on the user's own terminal, and return its exit status."""

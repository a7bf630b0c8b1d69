"""Which node gets which cell. It is pure, and knows nothing of Ray."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

MAX_CELLS = 4
"""At once on a node, for the same reason as on one machine. A node with more GPUs may use them all."""


@dataclass(eq=False)
class Job:
    id: str
    image: str
    gpus: int = 0
    lost_on: list[str] = field(default_factory=list)
    """The nodes that failed while they had it."""
    unsuited: set[str] = field(default_factory=set)
    """The nodes that lack what it needs, such as the right kind of GPU."""


@dataclass(eq=False)
class Node:
    id: str
    name: str
    cpus: int
    gpus: int = 0
    images: set[str] = field(default_factory=set)
    jobs: list[Job] = field(default_factory=list)
    trouble: str = ""
    """Why it gets no more work."""

    def might_suit(self, job: Job) -> bool:
        return job.gpus <= self.gpus and self.id not in job.unsuited

    def has_room_for(self, job: Job) -> bool:
        free_gpus = self.gpus - sum(each.gpus for each in self.jobs)
        return len(self.jobs) < min(self.cpus, max(MAX_CELLS, self.gpus)) and job.gpus <= free_gpus


def candidates(job: Job, nodes: Sequence[Node]) -> list[Node]:
    """A node that lost the job comes last, since a dead one is listed as alive for some time."""
    able = [node for node in nodes if node.might_suit(job) and not node.trouble]
    return [node for node in able if node.id not in job.lost_on] or able


def assign(waiting: Sequence[Job], nodes: Sequence[Node]) -> Iterator[tuple[Job, Node]]:
    """Fills the free places, and records that in the nodes."""
    left = list(waiting)

    def cost(pair: tuple[Job, Node]) -> tuple[int, ...]:
        job, node = pair
        to_build = job.image not in node.images
        to_build_again = to_build and job.image in held
        return -job.gpus, to_build, to_build_again, node.gpus - job.gpus, len(node.jobs)

    while pairs := [(job, node) for job in left for node in candidates(job, nodes) if node.has_room_for(job)]:
        held = {image for node in nodes if not node.trouble for image in node.images}
        job, node = min(pairs, key=cost)
        left.remove(job)
        node.jobs.append(job)
        node.images.add(job.image)
        yield job, node

"""The only code that talks to Ray. It has a process of its own, since Ray ends one that loses its head node.

It says how many GPUs the largest node has, is given the parcels, and then sends a message for each.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from repro_matrix.errors import UnavailableError
from repro_matrix.execution.examine import Examined
from repro_matrix.execution.nodes import work
from repro_matrix.execution.nodes.parcel import Cargo, Parcel
from repro_matrix.execution.nodes.placement import Job, Node, assign, candidates

ATTEMPTS = 3
GREETING = 120.0
"""Seconds that a node has to introduce itself."""
FAREWELL = 30.0
"""Seconds that cancelled cells have to remove their containers."""


def _nodes() -> dict[str, Node]:
    """Those that take work. A head node is often given no CPUs, so that it takes none."""
    return {
        found["NodeID"]: Node(
            found["NodeID"],
            f"{found['NodeManagerHostname']} ({found['NodeID'][:8]})",
            int(found["Resources"]["CPU"]),
            int(found["Resources"].get("GPU", 0)),
        )
        for found in ray.nodes()  # type: ignore[no-untyped-call]
        if found["Alive"] and found["Resources"].get("CPU", 0) >= 1
    }


def _gist(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1] if isinstance(error, RayTaskError) else lines[0].split(". ")[0].rstrip(".")


@dataclass(frozen=True)
class _Call:
    node: Node
    answered: Callable[[Any], None]
    failed: Callable[[Exception], None]
    deadline: float | None = None
    """Only a greeting has one: a cell keeps its own."""


class _Dispatcher:
    def __init__(self, link: Connection, terms: work.Terms, parcels: Sequence[Parcel], cargo: Cargo) -> None:
        self._link, self._terms, self._cargo = link, terms, ray.put(cargo)
        self._parcels = {parcel.id: parcel for parcel in parcels}
        self._version = work.version()
        self._waiting = [Job(parcel.id, parcel.image, parcel.gpus) for parcel in parcels]
        self._skips: dict[str, Examined] = {}
        self._nodes: dict[str, Node] = {}
        self._calls: dict[Any, _Call] = {}

    def run(self) -> None:
        """Until every cell is answered, or the driver hangs up."""
        try:
            while (self._waiting or self._calls) and not self._link.poll():
                self._call_the_roll()
                if not any(call.deadline for call in self._calls.values()):  # or the quickest would get all
                    self._place()
                self._listen()
        finally:
            for reference in self._calls:
                ray.cancel(reference)
            ray.wait(list(self._calls), num_returns=max(1, len(self._calls)), timeout=FAREWELL)

    def _start(self, call: _Call, function: Callable[..., Any], *arguments: Any, **needs: int) -> None:
        there = NodeAffinitySchedulingStrategy(call.node.id, soft=False)
        options = {"num_cpus": 0, "max_retries": 0, "scheduling_strategy": there, **needs}
        self._calls[ray.remote(function).options(**options).remote(*arguments)] = call

    def _listen(self) -> None:
        for reference in ray.wait(list(self._calls), timeout=0.25)[0]:
            call = self._calls.pop(reference)
            try:
                answer = ray.get(reference)
            except RayError as error:
                call.failed(error)
            else:
                call.answered(answer)
        for reference, call in list(self._calls.items()):
            if call.deadline and time.monotonic() > call.deadline:
                ray.cancel(reference)
                self._calls.pop(reference).failed(TimeoutError(f"no answer in {GREETING:g} s"))

    def _call_the_roll(self) -> None:
        alive = _nodes()
        for node in self._nodes.values():
            if node.id not in alive and not node.trouble:
                self._retire(node, "it was lost")
        for node in alive.values():
            if self._nodes.setdefault(node.id, node) is node:
                self._greet(node, self._compare_versions, work.version)

    def _greet(self, node: Node, then: Callable[[Node, Any], None], *question: Any) -> None:
        def failed(error: Exception) -> None:
            reached = isinstance(error, RayTaskError)
            what = f"cannot run repro-matrix {self._version}" if reached else "was not reached"
            self._retire(node, f"it {what}: {_gist(error)}")

        self._start(_Call(node, partial(then, node), failed, time.monotonic() + GREETING), *question)

    def _compare_versions(self, node: Node, version: str) -> None:
        if version == self._version:
            images = sorted({parcel.image for parcel in self._parcels.values()})
            self._greet(node, self._admit, work.survey, self._terms, images)
        else:
            advice = "Install the same one there, and start the node again"
            self._retire(node, f"it has repro-matrix {version}, not {self._version}. {advice}")

    def _admit(self, node: Node, images: set[str] | str) -> None:
        if isinstance(images, str):
            self._retire(node, images)
        else:
            node.images = images

    def _retire(self, node: Node, why: str) -> None:
        node.trouble = f"The node {node.name} is left out: {why.rstrip('.')}."
        self._link.send(("note", node.trouble))

    def _place(self) -> None:
        nodes = list(self._nodes.values())
        for job in [job for job in self._waiting if not candidates(job, nodes)]:
            self._waiting.remove(job)
            # Skipped only if every node had its say: one that was left out might have run it.
            missed = [node.trouble for node in nodes if node.might_suit(job)]
            if job.id in self._skips and not missed:
                self._link.send(("answer", job.id, self._skips[job.id]))
            else:
                why = " ".join(["no node of the Ray cluster is left to run it.", *missed[:3]])
                self._link.send(("broken", job.id, why))
        for job, node in assign(self._waiting, nodes):
            self._waiting.remove(job)
            self._link.send(("note", f"run {job.id} on {node.name} ..."))
            call = _Call(node, partial(self._finished, job, node), partial(self._failed, job, node))
            arguments = self._terms, self._parcels[job.id], self._cargo
            self._start(call, work.run_task, *arguments, num_cpus=1, num_gpus=job.gpus)

    def _finished(self, job: Job, node: Node, answer: tuple[Examined, list[str]]) -> None:
        node.jobs.remove(job)
        examined, notes = answer
        for note in notes:
            self._link.send(("note", f"{node.name}: {note}"))
        if isinstance(examined.observed.error, UnavailableError) and not examined.observed.info:
            job.unsuited.add(node.id)
            self._skips[job.id] = examined
            self._waiting.append(job)
        else:
            self._link.send(("answer", job.id, examined))

    def _failed(self, job: Job, node: Node, error: Exception) -> None:
        node.jobs.remove(job)
        job.lost_on.append(node.id)
        what = f"the node {node.name} did not finish it: {_gist(error)}"
        if len(job.lost_on) < ATTEMPTS:
            self._link.send(("note", f"{job.id}: {what}. Trying again."))
            self._waiting.append(job)
        else:
            self._link.send(("broken", job.id, f"it was tried {ATTEMPTS} times, and {what}"))


def main(descriptor: str, address: str) -> None:
    with Connection(int(descriptor)) as link:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        link.send([node.gpus for node in _nodes().values()])
        _Dispatcher(link, *link.recv()).run()

"""Probes that start on a guess, before the search asks for them. They are silent, and a wrong one stops."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from repro_matrix.errors import Interrupted
from repro_matrix.monitor import Monitor
from repro_matrix.search.probes import Prober, ProbeRequest, Trial

THREADS = 5
"""For the probe that is awaited, the two that may follow it, and two that are being stopped."""


class Lookahead:
    def __init__(self, prober: Prober) -> None:
        self._prober = prober

        self._pool = ThreadPoolExecutor(THREADS)
        self._started: dict[int, tuple[Monitor, Future[Trial | None]]] = {}

    def close(self) -> None:
        self.keep_only(None)
        self._pool.shutdown()

    def start(self, position: int, request: ProbeRequest) -> None:
        if position not in self._started:
            quiet = Monitor()
            self._started[position] = quiet, self._pool.submit(self._probe, request, quiet)

    def keep_only(self, position: int | None) -> bool:
        """Whether that one has started."""
        for other in self._started.keys() - {position}:
            self._started.pop(other)[0].cancel()
        return bool(self._started)

    def take(self, position: int) -> Trial | None:
        """None if no check ran. The caller then probes it aloud, and meets any error again."""
        future = self._started[position][1]
        while wait([future], 0.2).not_done:
            self._prober.session.monitor.checkpoint()
        del self._started[position]
        trial = future.result()
        return trial if trial and trial.probe.runs else None

    def _probe(self, request: ProbeRequest, quiet: Monitor) -> Trial | None:
        prober = self._prober
        with suppress(Interrupted):
            if not prober.device.is_real_gpu:
                return prober.probe(request, monitor=quiet)
            prober.fetch(request, quiet)  # a guess must not take the GPU that a probe needs
        return None

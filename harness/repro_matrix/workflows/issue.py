"""`repro issue`: read, infer, run, blame, keep."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.issue.attempts import Attempter, Reproduction, conclusive
from repro_matrix.issue.case import report_case
from repro_matrix.issue.culprit import blame
from repro_matrix.issue.keep import keep, require_empty
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.text.inference import infer
from repro_matrix.issue.text.reading import Reading, read
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.source import read_file, read_report
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.reports.reply import reply
from repro_matrix.search.probes import Prober
from repro_matrix.system.machine import host_platform
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options


@dataclass(frozen=True)
class IssueOptions:
    source: str
    script: str | None = None
    date: datetime | None = None
    dry_run: bool = False
    bisect: bool = False
    save: Path | None = None
    network: bool = False
    timeout: float | None = None


def reproduce(asked: IssueOptions, options: Options, show: Callable[[Triage], None]) -> Triage:
    """`show` is given the facts before anything is installed."""
    given = asked.script and Script(
        read_file(asked.script, f"--script {asked.script}"), "--script", is_reporters=False
    )
    reading = read(read_report(asked.source, options.monitor), given or None)
    if asked.save:
        require_empty(asked.save)
    triage = in_parallel(partial(_triage, asked, options, show), [reading], 1, options.monitor)[0]
    if asked.save:
        (asked.save / "reply.md").write_text(reply(triage), encoding="utf-8")
    return triage


def _triage(
    asked: IssueOptions, options: Options, show: Callable[[Triage], None], reading: Reading
) -> Triage:
    store, platform = options.store, host_platform()
    index = Index(Indexes.expand((), "pip's settings"), options.monitor)
    with options.monitor.step("look up the report's packages"):
        triage = Triage(reading, infer(reading, asked.date, index, platform))
    show(triage)
    if asked.dry_run or triage.verdict:
        return triage
    with options.session(prepare=PrepareOptions(trusted=False)) as session:
        platform, case = session.require_platform(), report_case(reading, asked.timeout, store)
        prober = Prober(session, reading.hint.device, [case], jobs=options.workers)
        guesses = [replace(guess, network=asked.network) for guess in triage.inference.guesses]
        attempts = Attempter(prober, reading, index).attempt(guesses)
        attempt = conclusive(attempts, reading.hint.device)
        triage = replace(triage, attempts=attempts, conclusive=attempt)
        if asked.bisect and attempt.verdict is Reproduction.REPRODUCED:
            triage = replace(triage, blamed=blame(attempt, reading, prober, index))
        if asked.save and attempt.verdict is not Reproduction.INCOMPLETE:
            keep(triage, case, asked.save, store, platform)
    return triage

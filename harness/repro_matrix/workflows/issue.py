"""`repro issue`: read, infer, run, blame, keep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.errors import ConfigError, ReproError
from repro_matrix.issue.attempter import Attempter
from repro_matrix.issue.attempts import Reproduction, conclusive
from repro_matrix.issue.case import report_case
from repro_matrix.issue.culprit import blame
from repro_matrix.issue.keep import keep, require_empty
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.plan import Plan, plan_alone, plan_in_repositories
from repro_matrix.issue.repositories import default_repository, locate, open_all
from repro_matrix.issue.shrink import shrink_reproduced
from repro_matrix.issue.text.github import repository_of
from repro_matrix.issue.text.reading import Reading, read
from repro_matrix.issue.text.source import read_report, read_script
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.reports.reply import reply
from repro_matrix.search.probes import Prober
from repro_matrix.spec.command import Command
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options

REPOSITORY_DEADLINE = 300.0
"""A whole program imports far more than a short script does."""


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
    repositories: Sequence[str] = ()
    """The one that the command runs in, and then its siblings."""
    commit: str | None = None
    command: Command | None = None
    shrink: bool = False


def reproduce(asked: IssueOptions, options: Options, show: Callable[[Triage], None]) -> Triage:
    """`show` is given the facts before anything is installed."""
    given = read_script(asked.script) if asked.script else None
    reading = read(read_report(asked.source, options.monitor), given, asked.command)
    if asked.save:
        require_empty(asked.save)
    triage = in_parallel(partial(_triage, asked, options, show), [reading], 1, options.monitor)[0]
    if asked.save:
        (asked.save / "reply.md").write_text(reply(triage), encoding="utf-8")
    return triage


def _plan_in(
    addresses: Sequence[str], asked: IssueOptions, reading: Reading, store: Store, index: Index
) -> Plan | None:
    """None if the user did not ask for the repository, and the traceback has no frame in it."""
    with store.monitor.step("find the reporter's commit"):
        first, *others = open_all(addresses, store)
        main = locate(first, reading, asked.date or reading.report.date, asked.commit)
    if not (asked.repositories or asked.commit or main.match.paths):
        return None
    with store.monitor.step("look up the report's packages"):
        return plan_in_repositories(reading, main, others, asked.date, index, host_platform())


def _plan(asked: IssueOptions, reading: Reading, store: Store, index: Index) -> Plan:
    plan = None
    if asked.repositories:
        plan = _plan_in(asked.repositories, asked, reading, store, index)
    elif asked.commit is not None:
        if not (own := repository_of(reading.report.url)):
            raise ConfigError("--commit names a commit of a repository. Give that with --repo.")
        plan = _plan_in([own], asked, reading, store, index)
    elif own := default_repository(reading):
        try:
            plan = _plan_in([own], asked, reading, store, index)
        except ReproError as error:
            store.monitor.note(f"The issue's own repository is not used. {error}")
    if plan:
        return plan
    with store.monitor.step("look up the report's packages"):
        return plan_alone(reading, asked.date, index, host_platform())


def _triage(
    asked: IssueOptions, options: Options, show: Callable[[Triage], None], reading: Reading
) -> Triage:
    store = options.store
    index = Index(Indexes.expand((), "pip's settings"), options.monitor)
    plan = _plan(asked, reading, store, index)
    reading, triage = plan.reading, Triage(plan.reading, plan.inference, lacking=plan.lacking)
    show(triage)
    if asked.dry_run or triage.verdict:
        return triage
    with options.session(prepare=PrepareOptions(trusted=False)) as session:
        platform, case = session.require_platform(), report_case(reading, asked.timeout, store)
        if plan.folder:
            case = replace(case, settings=case.settings.model_copy(update={"workdir": plan.folder}))
        if plan.inference.guesses[0].repositories and not case.settings.timeout:
            case = replace(case, settings=case.settings.model_copy(update={"timeout": REPOSITORY_DEADLINE}))
        prober = Prober(session, reading.hint.device, [case], jobs=options.workers)
        guesses = [replace(guess, network=asked.network) for guess in triage.inference.guesses]
        attempts = Attempter(prober, plan, index).attempt(guesses)
        attempt = conclusive(attempts, reading.hint.device)
        triage = replace(triage, attempts=attempts, conclusive=attempt)
        if asked.bisect and triage.verdict is Reproduction.REPRODUCED:
            triage = replace(triage, blamed=blame(attempt, reading, prober, index))
        if asked.shrink and triage.verdict is Reproduction.REPRODUCED:
            triage = replace(triage, shrunk=shrink_reproduced(attempt, prober))
        if asked.save and triage.verdict is not Reproduction.INCOMPLETE:
            keep(triage, case, asked.save, store, platform)
    return triage

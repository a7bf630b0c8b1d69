"""`run --bisect`: which of a run's failures are searched, and which share a cause."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.news import Cause, Change, News
from repro_matrix.results.verdict import Verdict
from repro_matrix.search.cause_search import CauseSearch, has_new_commits
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.system.threads import in_parallel

MAX_SEARCHES = 10


def with_causes(news: News, session: Session, cells: Sequence[Cell], cases: Sequence[Case]) -> News:
    """For new failures, and known ones that have none.

    Those that are alike share a search, and so do those that come and go with a cause that was found.
    """
    if not news.since:
        return news
    cell_of, case_of = {cell.id: cell for cell in cells}, {case.id: case for case in cases}
    wanted = [change for change in (*news.failures, *news.known) if _wants_cause(change)]
    found: dict[Hashable, Cause] = {}
    searches = 0

    def explained(change: Change) -> Change:
        nonlocal searches
        result = change.result
        if not _wants_cause(change):
            return change
        if not (change.moved or (change.good_commit and result.commit)):
            why = (
                "no package has moved since it was as expected" if change.before else "it has not run before"
            )
            return replace(change, cause=Cause(None, why))
        if not session.backend.features.installs:
            return replace(
                change, cause=Cause(None, f"the {session.backend.name} runtime cannot install other releases")
            )
        likeness = _likeness(change)
        if likeness not in found and searches < MAX_SEARCHES:
            searches += 1
            search = CauseSearch(session, cell_of[result.cell], case_of[result.case], change)
            with session.monitor.step(f"bisect {result.check} on {result.cell}"):
                found[likeness] = search.cause()
            if found[likeness].culprit:
                others = [other for other in wanted if _likeness(other) not in found]
                found.update(
                    (_likeness(other), found[likeness]) for other in search.sharing_its_cause(others)
                )
        spent = Cause(None, f"only {MAX_SEARCHES} failures are bisected in a run; use `repro bisect`")
        return replace(change, cause=found.get(likeness, spent))

    failures, known = (
        in_parallel(explained, each, 1, session.monitor) for each in (news.failures, news.known)
    )
    return replace(news, failures=failures, known=known)


def _wants_cause(change: Change) -> bool:
    is_settled = change.since and (change.cause or not (change.moved or has_new_commits(change)))
    return _is_steady(change.result) and not is_settled


def _likeness(change: Change) -> Hashable:
    """Equal for failures that are taken to have one cause."""
    result = change.result
    telling = result.failure if result.failure and result.failure.message else None
    return (
        result.verdict,
        telling or (result.case, result.check),
        result.device,
        tuple(change.moved),
        (change.good_commit, result.commit),
    )


def _is_steady(result: CheckResult) -> bool:
    """Not flaky or broken, and not a value's drift, which no single cell shows."""
    failing = result.verdict in (Verdict.REGRESSED, Verdict.CHANGED) and result.failure is not None
    return failing or result.verdict is Verdict.FIXED

"""Shrinks the script of a report that was reproduced."""

from dataclasses import replace

from repro_matrix.errors import ReproError
from repro_matrix.issue.attempts import Attempt
from repro_matrix.issue.kept_case import forbidding_entry
from repro_matrix.results.matchers import FailureMatcher
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.shrink.sameness import VeryFailure
from repro_matrix.search.shrink.shrinker import Shrinker, Shrunk
from repro_matrix.spec.case import CheckModel


def shrink_reproduced(attempt: Attempt, prober: Prober) -> Shrunk | str:
    """The confirmed result, or else why there is none. The verdict stands either way."""
    assert attempt.seen
    assert attempt.seen.failure
    case, failure = prober.cases[0], attempt.seen.failure
    if not case.files or case.tests:
        return "only a plain script of the report's own can be shrunk"
    matcher: FailureMatcher | None = VeryFailure(failure, keeps_numbers=False)
    if entry := forbidding_entry(failure, None):  # a wrong value or a warning must fail the run itself
        checks = {attempt.seen.check: CheckModel.model_validate(entry)}
        case, matcher = replace(case, settings=case.settings.model_copy(update={"checks": checks})), None
    prober = replace(prober, device=attempt.guess.device, cases=[case])
    try:
        shrunk = Shrinker(prober, ProbeRequest(attempt.trial.environment, attempt.lock), matcher).run()
    except ReproError as error:
        return str(error)
    return shrunk if shrunk.is_confirmed else "it did not fail in the same way each time"

"""What one run says of the runs before it, through a real history and with no check run."""

from dataclasses import replace

import pytest

from repro_matrix.history.record import recorded
from repro_matrix.history.runs import IDS_PER_STATEMENT
from repro_matrix.monitor import Monitor
from repro_matrix.results.check_result import Tolerance
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import Scope, finalize
from support.runs import NEW, OLD, failed, record, report


def last_news(folder, *nights, **fields):
    for number, results in enumerate(nights):
        run = replace(finalize(report(*results, **fields)), id=str(number))
        news = recorded(run, folder, Monitor()).news
    return news


def broken(reason):
    return [record("t", "broken", reason=reason)]


def then(signal):
    return [failed("t", later_failures=(Failure("signal", "", signal=signal),))]


def drifting(*names):
    def recording(cell, moved):
        values = {name: Value((), (int(name in moved),)) for name in ("loss", "weights")}
        return record("t", cell=cell, values=values, tolerances=dict.fromkeys(values, Tolerance()))

    return [recording(OLD, ()), recording(NEW, names)]


@pytest.mark.parametrize(
    ("nights", "is_known"),
    [
        ([broken("lib 9 does not exist"), broken("the engine does not answer")], False),
        ([broken("lib 9 does not exist"), broken("lib 8 does not exist")], False),
        ([broken("<Connection at 0x7f01> \udc80"), broken("<Connection at 0x7fa2> \udc80")], True),
        ([drifting("loss"), drifting("weights")], False),
        ([drifting("loss"), drifting("loss", "weights")], False),
        ([drifting("loss"), broken("an outage"), drifting("loss")], True),
        ([[failed("t")], then("SIGSEGV")], False),
        ([then("SIGSEGV"), then("SIGABRT")], False),
        ([then("SIGSEGV"), then("SIGSEGV")], True),
        ([[failed("t", "no such key")], [failed("t", "division by zero", "flaky")]], False),
        ([[failed("t", "no such key")], [failed("t", "no such key", "flaky")]], True),
    ],
)
def test_a_surprise_is_known_only_if_it_has_the_same_cause(tmp_path, nights, is_known):
    news = last_news(tmp_path, *nights)
    assert (len(news.known), len(news.failures)) == (is_known, not is_known)


BEFORE = [record("a.py::one"), failed("a.py::many[1]"), record("a.py::many[2]")]
ALL = Scope([NEW])


@pytest.mark.parametrize(
    ("now", "scope", "gone"),
    [
        (BEFORE[:2], ALL, ["a.py::many[2]"]),
        ([BEFORE[0], record("a.py::many")], ALL, ["a.py::many[1]", "a.py::many[2]"]),
        ([], ALL, ["a.py::one", "a.py::many[1]", "a.py::many[2]"]),
        ([], Scope([NEW], checks=["one"]), ["a.py::one"]),
        ([], Scope([NEW], cases=["other"]), []),
        ([], Scope([OLD]), []),
        ([failed("a.py", "it does not import")], ALL, []),
        ([record("a.py::one", "broken", cell_failed=True, python=None)], ALL, []),
    ],
)
def test_a_check_is_gone_if_it_was_asked_for_and_nothing_answers_for_it(tmp_path, now, scope, gone):
    assert [each.check for each in last_news(tmp_path, BEFORE, now, scope=scope).gone] == gone
    again = replace(report(*now, scope=scope), id="again")
    assert recorded(again, tmp_path, Monitor()).news.gone == []


def test_each_of_very_many_checks_keeps_a_history_of_its_own(tmp_path):
    names = [f"t{number}" for number in range(2 * IDS_PER_STATEMENT + 1)]
    first = [record(name, "broken", reason="no disk") for name in names]
    second = [*first[:-1], record(names[-1])]

    news = last_news(tmp_path, first, second, first)

    assert [change.result.check for change in news.failures] == names[-1:]
    assert len(news.known) == len(names) - 1

"""`repro accept`: green until something changes, and never green over what it has not seen."""

import doctest
from dataclasses import replace

import pytest

from repro_matrix.agent.channel import exception_report
from repro_matrix.errors import ConfigError
from repro_matrix.results.accepted import AcceptedFailure
from repro_matrix.results.documents import dumps, run_document
from repro_matrix.results.observation import Failure
from repro_matrix.results.run_result import Scope, unfinished
from repro_matrix.spec.accepted import accepted_text, read_accepted
from repro_matrix.workflows.accept import accept
from support.cli import HOST
from support.in_process import run_here
from support.runs import failed, record, report

SUITE = """
import os, random, pytest
def test_old(tmp_path): open(tmp_path / "absent.csv")
def test_noisy(): assert random.random() > 2, (object(), os.getcwd() + "/x")
def test_other(): {}["a"]
def test_mended(): 1 / 0
def test_deleted(): 1 / 0
def test_fine(): pass
@pytest.fixture
def resource():
    yield
    pass  # teardown
def test_then_teardown(resource): 1 / 0
def test_half_mended(request):
    request.addfinalizer(lambda: [][0])
    int("half")
"""


def surprises(run):
    return {r.check.split("::")[-1]: r.verdict for r in run.results if r.is_surprise}


def test_an_accepted_script_is_not_said_to_have_tests(repro):
    repro.matrix(e="")
    repro.write("cases/c/repro.py", "raise ValueError('known')")
    run_here(repro)
    assert "repro.py  on e/cpu: ValueError: known\n" in repro("accept").text


def test_accepted_failures_are_green_until_something_changes(repro):
    repro.matrix(e="")
    repro.write("cases/c/case.yaml", "isolation: case")
    repro.write("cases/c/test_a.py", SUITE)
    repro.write("cases/c/test_b.py", "import absent\ndef test_within(): pass")
    assert len(surprises(run_here(repro))) == 8

    first = repro("accept")

    assert (first.status, len(first.data["accepted"])) == (0, 8)
    assert {"cell": "e/cpu", "case": "c", "check": "test_b.py"} in first.data["accepted"]
    assert "none of this file's tests run" in first.text
    green = run_here(repro)
    assert (green.exit_status, list(green.news.recoveries)) == (0, [])

    edited = "\n\n" + SUITE
    for old, new in {
        '{}["a"]': '{}["b"]',
        "test_mended(): 1 / 0": "test_mended(): pass",
        "def test_deleted(): 1 / 0": "",
        "test_fine(): pass": "test_fine(): 1 / 0",
        "pass  # teardown": "[][0]",
        'int("half")': "pass",
    }.items():
        edited = edited.replace(old, new)
    repro.write("cases/c/test_a.py", "# lines have moved" + edited)
    repro.write("cases/c/test_b.py", "def test_within(): pass")
    assert surprises(run_here(repro)) == {
        "test_other": "changed",
        "test_mended": "fixed",
        "test_fine": "regressed",
        "test_then_teardown": "changed",
        "test_half_mended": "changed",
        "test_b.py": "fixed",
    }
    second = accept(repro.folder, None)
    assert {key[2].split("::")[-1] for key in second.removed} == {"test_mended", "test_deleted", "test_b.py"}
    again = accept(repro.folder, None)
    assert (again.accepted, again.removed, again.refused) == ([], [], [])
    assert run_here(repro, reuse="changed").exit_status == 0


def test_an_accepted_assertion_whose_numbers_move_far_has_changed(repro):
    suite = """
import time
near, far, noisy = {near}, {far}, time.monotonic()
def test_near(): assert near == 0.5
def test_far(): assert far == 0.5
def test_noisy(): assert noisy == 0.5
"""
    repro.matrix(e="")
    repro.write("cases/c/test_a.py", suite.format(near=0.5001, far=0.5001))
    repro("run", *HOST)
    accepted = read_accepted(accept(repro.folder, None).path)
    numbers = {check.split("::")[1]: fails[0].numbers for (_, _, check), fails in accepted.items()}
    assert numbers == {"test_near": (0.5001, 0.5), "test_far": (0.5001, 0.5), "test_noisy": None}

    repro.write("cases/c/test_a.py", suite.format(near=0.1 + 0.2, far=937.25))
    assert surprises(run_here(repro)) == {"test_far": "changed"}
    assert "type `repro accept` again" in repro("report").text


def accepted_from(repro, run):
    repro.matrix(e="", f="")
    return accept(repro.folder, repro.write("run.json", dumps(run_document(run))))


def test_only_a_steady_failure_is_accepted_and_only_in_its_cell(repro):
    failure = failed("t.py::steady", cell="e/cpu")
    others = [replace(failure, check=name, verdict=name) for name in ("broken", "flaky", "inconclusive")]
    others += [record("drifted", "regressed", "e/cpu"), record("xpass", "fixed", "e/cpu")]
    run = replace(report(failure), results=[failure, *others])

    done = accepted_from(repro, run)

    assert list(read_accepted(done.path)) == [failure.key]
    assert [result.check for result in done.refused] == [result.check for result in others]
    assert repro("accept", "run.json").status == 1


@pytest.mark.parametrize(
    ("results", "scope"),
    [
        ([record("t.py::b", "passed", "e/cpu")], Scope(["e/cpu"], checks=["*b"])),
        ([record("t.py::b", "passed", "e/cpu", "other")], Scope(["e/cpu"], cases=["other"])),
        ([record("t.py::a", "passed", "f/cpu")], Scope(["f/cpu"])),
        ([record("t.py::b", "broken", "e/cpu")], Scope(["e/cpu"])),
        ([record("t.py", "skipped", "e/cpu")], Scope(["e/cpu"])),
    ],
)
def test_a_run_that_did_not_reach_a_check_leaves_its_entry(repro, results, scope):
    failure = failed("t.py::a", cell="e/cpu")
    accepted_from(repro, report(failure))
    assert list(read_accepted(accepted_from(repro, replace(report(*results), scope=scope)).path)) == [
        failure.key
    ]


@pytest.mark.parametrize(
    ("run", "words"), [(unfinished(), "not complete"), (report(failed("a", cell="g/cpu")), "g/cpu")]
)
def test_an_unfinished_run_or_another_matrixs_is_refused(repro, run, words):
    with pytest.raises(ConfigError, match=words):
        accepted_from(repro, run)
    assert not list(repro.folder.glob("*.accepted.yaml"))


def error(message, kind="ValueError", **fields):
    return Failure("exception", message, kind, **fields)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<A object at 0x7f3a2b1c9d90>", "<A object at 0x55d0c0ffee00>"),
        ("off by 0.30000000000000004", "off by 1.2345678901234567e-05"),
        ("off by 0.5312 after 1.5s", "off by -1e-05 after 12.25s"),
        (
            "in /opt/python/lib/python3.11/site-packages/a/b.py:12",
            "in /s/k/lib/python3.12/site-packages/a/b.py:14",
        ),
        (
            "no '/tmp/repro-ab_12345/case/a b/d/x.csv'",
            "no '/v/repro-zzzzzzzz/tmp/repro-00000000/case/w/d/x.csv'",
        ),
        ("/tmp/repro-ab_12345/tmp/tmpq8w_e1r2.txt", "/tmp/repro-cd_12345/tmp/tmp00aa11bb.txt"),
        ("worker (pid 41) died at 2026-01-02 03:04:05", "worker (pid 7) died at 2026-02-03 04:05:06"),
    ],
)
def test_what_differs_between_two_runs_is_no_other_failure(one, other):
    assert AcceptedFailure.of(error(one)).matches(error(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (error("bad shape"), error("bad shape", "TypeError")),
        (error("bad shape", module="torch"), error("bad shape", module="numpy")),
        (error("bad shape"), error("bad shape for the mask")),
        (error(""), error("now with words")),
        (error("HTTP 404"), error("HTTP 500")),
        (error("no /api/v1/users"), error("no /api/v2/users")),
        (error("1 error\nname: missing"), error("1 error\nage: missing")),
        (error("got 0.5"), error("got nan")),
        *(
            (error(message % one, "AssertionError"), error(message % other, "AssertionError"))
            for message, one, other in [
                ("assert %s == 10000", 10001, 99999999),
                ("assert %s > 0.9", 0.89, 0.1),
                ("assert %s > 0.9", 0.5, -0.5),
                ("too large\nassert %s < 1e-06", 0.01, 7.5),
                ("Arrays are not almost equal to 7 decimals\n ACTUAL: %s\n DESIRED: 1.0", 1.01, 8.5),
                ("assert a == approx(b)\n  comparison failed.\n  Max absolute difference: %s", 0.01, 7.5),
                ("Not equal to tolerance\n\nMax absolute difference among violations: %s", "1.e-04", "3."),
                (
                    "Tensor-likes are not close!\n\nGreatest absolute difference: %s at index (1,)",
                    0.01,
                    "nan",
                ),
                ("Scalars are not close!\n\nAbsolute difference: %s (up to 1e-05 allowed)", 0.01, 1.0),
            ]
        ),
        (
            error("", "AssertionError", assertion="t.py: assert a"),
            error("", "AssertionError", assertion="t.py: assert b"),
        ),
        (Failure("signal", "", signal="SIGSEGV"), Failure("signal", "", signal="SIGABRT")),
        (
            Failure("signal", "double free", signal="SIGABRT"),
            Failure("signal", "bad alloc", signal="SIGABRT"),
        ),
        (Failure("timeout", ""), Failure("oom", "")),
    ],
)
def test_another_failure_is_never_taken_for_the_accepted_one(tmp_path, one, other):
    (tmp_path / "a.yaml").write_text(accepted_text({("e", "c", "t"): (AcceptedFailure.of(one),)}))
    ((signature,),) = read_accepted(tmp_path / "a.yaml").values()
    assert signature.matches(one)
    assert not signature.matches(other)


@pytest.mark.parametrize(
    "text", ["null", "~", "<<", "a: b # c", "é \U0001f600 \x00\x1b\x7f\ufffe", "'\"", "x" * 40_000]
)
def test_any_text_comes_back_from_the_file(tmp_path, text):
    accepted = {("e", "c", text): (AcceptedFailure.of(error(text)),)}
    (tmp_path / "a.yaml").write_text(accepted_text(accepted))
    assert read_accepted(tmp_path / "a.yaml") == accepted


def doctest_failure(source):
    test = doctest.DocTestParser().get_doctest(source, {}, "f", "f.py", 1)
    with pytest.raises((doctest.DocTestFailure, doctest.UnexpectedException)) as raised:
        doctest.DebugRunner(verbose=False).run(test)
    return raised.value


def test_doctests_and_groups_of_exceptions_are_told_apart_by_what_is_in_them():
    errors = [doctest_failure(source) for source in (">>> 1\n3", ">>> 2\n3", ">>> 1 / 0", ">>> [][0]")]
    errors += [ExceptionGroup("tasks failed", [inner]) for inner in (KeyError("a"), KeyError("b"))]
    failures = [Failure(**exception_report(error, "/case")["failure"]) for error in errors]
    for failure in failures:
        assert list(filter(AcceptedFailure.of(failure).matches, failures)) == [failure]


def test_versions_hashes_times_and_ports_are_not_an_assertions_numbers():
    message = "assert 2.5 < 1e-05 in 1.26.4 at 03:04:05.25, port 54321, 0123456789012345, a.py:12345"
    assert AcceptedFailure.of(error(message, "AssertionError")).numbers == (2.5, 1e-05)


def test_an_entry_with_no_numbers_and_half_a_fraction_still_matches(tmp_path):
    fails = "{kind: exception, type: AssertionError, message: assert 0.<number> == <number>}"
    (tmp_path / "a.yaml").write_text(f"accepted:\n- {{case: c, check: t, cells: e, fails: {fails}}}")
    (signature,) = read_accepted(tmp_path / "a.yaml")["e", "c", "t"]
    assert signature.matches(error("assert 0.30000000000000004 == 0.3", "AssertionError"))


def test_a_user_may_loosen_an_entry_but_not_leave_out_its_class(tmp_path):
    path, entry = (
        tmp_path / "a.yaml",
        "accepted:\n- {case: c, check: t, cells: e, fails: {kind: exception%s}}",
    )
    path.write_text(entry % ", type: ValueError, message: got <number>")
    assert read_accepted(path)["e", "c", "t"][0].matches(error("got 3"))
    path.write_text(entry % "")
    with pytest.raises(ConfigError, match=r"a\.yaml:2.*'type'"):
        read_accepted(path)

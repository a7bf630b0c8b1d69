"""What the journal's events mean for a verdict."""

from dataclasses import replace

import pytest

from repro_matrix.agent import emulation
from repro_matrix.results.emulation import judge_emulated, may_stand
from repro_matrix.results.observation import Emulation, Failure, Observation
from repro_matrix.results.signature import Signature

ASSERTED = Failure("exception", "assert False", "AssertionError", asserted=True)
RAISED = Failure("exception", "shapes cannot be multiplied", "RuntimeError")
DRAWN = Emulation(computed=True, drawn=True)


def observed(events, failure=None):
    return Observation("case", "check", failure, emulation=events)


@pytest.mark.parametrize(
    ("failure", "in_reruns", "ignored", "verdict"),
    [
        (None, None, False, "passed"),
        (None, ASSERTED, False, "inconclusive"),
        (None, ASSERTED, True, "inconclusive"),
        (RAISED, RAISED, False, "regressed"),
        (RAISED, None, False, "inconclusive"),
        (ASSERTED, ASSERTED, False, "inconclusive"),
        (ASSERTED, ASSERTED, True, "regressed"),
    ],
)
def test_seeded_random_numbers_must_make_no_difference(failure, in_reruns, ignored, verdict):
    seen = observed(DRAWN, failure)
    if may_stand(seen, ignored):
        seen = replace(seen, reruns=(observed(DRAWN, in_reruns),) * 2)
    assert judge_emulated(seen, [], ignored)[0] == verdict


def test_the_cpus_kernels_say_nothing_of_a_gpus_speed_or_faults():
    computed = Emulation(computed=True)
    illegal_address = Signature("exception", message="an illegal memory access")
    assert judge_emulated(observed(computed, Failure("timeout", "")), [], False)[0] == "inconclusive"
    assert judge_emulated(observed(computed), [illegal_address], False)[0] == "inconclusive"


def test_an_older_bundles_emulator_needs_no_adapters(tmp_path):
    older, folder, journal = tmp_path / emulation.FOLDER, tmp_path / "libraries", tmp_path / "journal"
    older.mkdir()
    folder.mkdir()
    for name in (emulation.DRIVER, emulation.STAND_IN):
        (older / name).touch()
    journal.write_text("skip\ta kernel\nread\ta value\n")
    env = {}

    emulation.lay_out(str(tmp_path), str(folder))
    emulation.activate(env, str(folder), str(journal))

    assert "PYTHONPATH" not in env
    events = Emulation.from_journal(emulation.read_journal(str(journal)))
    assert events == Emulation(skipped=True, reads=("a value",), first_skipped="a kernel")

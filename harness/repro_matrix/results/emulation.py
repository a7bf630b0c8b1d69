"""What a result on an emulated GPU can be trusted to say."""

import re
from collections.abc import Sequence
from dataclasses import replace

from repro_matrix.results.likeness import headline
from repro_matrix.results.observation import Emulation, Failure, Observation
from repro_matrix.results.signature import Signature
from repro_matrix.results.verdict import Verdict, judge

OTHER_FILLS = (0x42, 0xFF)
"""The first run fills with zeros. These read as an ordinary float and NaN, and as a large integer and -1."""
KERNEL_FAULTS = re.compile(
    r"device-side assert|illegal (memory|instruction)|misaligned address|launch (failure|timed out)", re.I
)
NOT_RAISED = re.compile(r"DID NOT RAISE.*(Runtime|Accelerator)Error|(Runtime|Accelerator)Error not raised")
INCIDENTAL = re.compile(r"0x[0-9a-fA-F]+|\S*/\S*")
"""Addresses and paths, which differ between any two runs."""
LABEL = "emulated GPU"
FROM_THE_CPU = "with numbers from CPU kernels"
PINNED = "held pinned host memory, which a skipped kernel may have written"


def _is_the_frameworks(failure: Failure | None) -> bool:
    return failure is not None and failure.kind in ("exception", "signal") and not failure.asserted


def may_stand(seen: Observation, ignores_values: bool) -> bool:
    """Whether it had values that are not a GPU's, and yet reruns could show that they made no difference."""
    emulation = seen.emulation
    if not emulation or emulation.gaps or seen.problem is not None:
        return False
    excused = ignores_values or _is_the_frameworks(seen.failure)
    if emulation.reads or emulation.pinned:
        return excused
    return emulation.drawn and (excused or seen.failure is None)


def judge_emulated(
    seen: Observation, expected: Sequence[Signature], ignores_values: bool
) -> tuple[Verdict, str]:
    verdict, reason = judge(seen, expected)
    if verdict is not Verdict.BROKEN and (doubt := _doubt(seen, verdict, expected, ignores_values)):
        return Verdict.INCONCLUSIVE, f"{LABEL}: {doubt}"
    emulation = seen.emulation or Emulation()
    where = f"on an {LABEL}" + f", {FROM_THE_CPU}" * emulation.computed
    varied = "invented values" if emulation.reads or emulation.pinned else "random numbers"
    agreed = f"{1 + len(seen.reruns)} runs with different {varied} agree" if seen.reruns else ""
    return verdict, "; ".join(filter(None, [reason, where, agreed]))


def _outline(seen: Observation, expected: Sequence[Signature]) -> object:
    """What reruns must agree on. Numbers count: every invented size may fail, each in its own way."""
    failure = seen.failure
    if failure:
        said = INCIDENTAL.sub("", headline(failure.message)) if failure.kind == "exception" else ""
        failure = replace(failure, message=said)
    return judge(seen, expected)[0], failure, seen.emulation and seen.emulation.gaps


def _doubt(seen: Observation, verdict: Verdict, expected: Sequence[Signature], ignores_values: bool) -> str:
    if (emulation := seen.emulation) is None:
        return ""
    if emulation.gaps:
        return f"the check reached what is not emulated: {', '.join(emulation.gaps[:5])}. Use a real GPU"
    if doubt := _doubt_of_values(seen, emulation, verdict, expected, ignores_values):
        return doubt
    failure = seen.failure
    if emulation.computed and failure and failure.kind == "timeout":
        return "it ran out of time, and CPU kernels are slower than a GPU's. Raise its `timeout`"
    if verdict is Verdict.REPRODUCED:
        return ""
    launched = emulation.skipped or emulation.computed
    if launched and any(KERNEL_FAULTS.search(str(signature)) for signature in expected):
        return "the expected failure happens inside a CUDA kernel, and none is run. Use a real GPU"
    if launched and failure and NOT_RAISED.search(failure.message):
        return "the error that the test waits for may be a CUDA kernel's, and none is run. Use a real GPU"
    if failure and failure.kind == "oom":
        return "the memory limit was exceeded, and here it covers the GPU's memory too. Raise `limits.memory`"
    return ""


def _doubt_of_values(
    seen: Observation, emulation: Emulation, verdict: Verdict, expected: Sequence[Signature], ignored: bool
) -> str:
    """Why the outcome may rest on values that are not a GPU's."""
    if emulation.reads or emulation.pinned:
        what = f"read {emulation.reads[0]}" if emulation.reads else PINNED
        what += f" (the first to be skipped: {emulation.first_skipped})" * bool(emulation.first_skipped)
        excused = verdict is Verdict.REPRODUCED and _is_the_frameworks(seen.failure)
        advice = "If it only logs that, say `values: ignored` in its case; if it needs real arithmetic"
    elif emulation.drawn:
        what = "drew seeded random numbers, which are not those that a GPU draws"
        excused = seen.failure is None or _is_the_frameworks(seen.failure)
        advice = "If any would do, say `values: ignored` in its case; if it needs a GPU's own"
    else:
        return ""
    if not (ignored or excused):
        return f"the check {what}. {advice}, put `device: {{emulated: false}}` in its `needs`"
    if len(seen.reruns) < len(OTHER_FILLS):
        return f"the check {what}, and could not be rerun with other values"
    if any(_outline(other, expected) != _outline(seen, expected) for other in seen.reruns):
        return f"the check {what}, and its outcome changes with that value. Use a real GPU"
    return ""

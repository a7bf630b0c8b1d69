"""What a result on an emulated GPU can be trusted to say."""

import re
from collections.abc import Sequence
from dataclasses import replace

from repro_matrix.results.likeness import headline
from repro_matrix.results.observation import Failure, Observation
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


def _is_the_frameworks(failure: Failure | None) -> bool:
    return failure is not None and failure.kind in ("exception", "signal") and not failure.asserted


def may_stand(seen: Observation, ignores_values: bool) -> bool:
    """Whether it read invented values, and yet reruns could show that they made no difference."""
    if not seen.emulation or not seen.emulation.reads or seen.emulation.gaps or seen.problem is not None:
        return False
    return ignores_values or _is_the_frameworks(seen.failure)


def judge_emulated(
    seen: Observation, expected: Sequence[Signature], ignores_values: bool
) -> tuple[Verdict, str]:
    verdict, reason = judge(seen, expected)
    if verdict is not Verdict.BROKEN and (doubt := _doubt(seen, verdict, expected, ignores_values)):
        return Verdict.INCONCLUSIVE, f"{LABEL}: {doubt}"
    agreed = f"{1 + len(seen.reruns)} runs with different invented values agree" if seen.reruns else ""
    return verdict, "; ".join(filter(None, [reason, f"on an {LABEL}", agreed]))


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
    if emulation.reads:
        read = f"the check read {emulation.reads[0]}"
        if not (ignores_values or (verdict is Verdict.REPRODUCED and _is_the_frameworks(seen.failure))):
            return (
                f"{read}. If it only logs that, say `values: ignored` in its case; "
                "if it needs real arithmetic, put `device: {emulated: false}` in its `needs`"
            )
        if len(seen.reruns) < len(OTHER_FILLS):
            return f"{read}, and could not be rerun with other values"
        if any(_outline(other, expected) != _outline(seen, expected) for other in seen.reruns):
            return f"{read}, and its outcome changes with that value. Use a real GPU"
    if verdict is Verdict.REPRODUCED:
        return ""
    if emulation.skipped and any(KERNEL_FAULTS.search(str(signature)) for signature in expected):
        return "the expected failure happens inside a kernel, and no kernel is run. Use a real GPU"
    if emulation.skipped and seen.failure and NOT_RAISED.search(seen.failure.message):
        return "the error that the test waits for may be a kernel's, and no kernel is run. Use a real GPU"
    if seen.failure and seen.failure.kind == "oom":
        return "the memory limit was exceeded, and here it covers the GPU's memory too. Raise `limits.memory`"
    return ""

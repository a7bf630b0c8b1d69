"""Compares what a check printed, and the warnings that it gave, with what its case asks for."""

from collections.abc import Iterator, Mapping, Sequence

from repro_matrix.agent.texts import occurs
from repro_matrix.results.observation import Failure, Warned

MISSING, UNWANTED = "MissingOutput", "UnwantedOutput"
"""The types of a failure whose kind is `output`."""
NEVER_PRINTS = "never_prints: "
SHOWN_LINES, SHOWN_CHARACTERS = 10, 2000


def shows(printed: str, text: str) -> bool:
    """Whether the text is in the output, by the rule of a case's `prints`.

    Any run of white space counts as one space, and a part of a longer word or number does not count.
    """
    return occurs(text, printed)


def _ending(printed: str) -> str:
    lines = printed[-SHOWN_CHARACTERS:].rstrip().splitlines()[-SHOWN_LINES:]
    return "\n".join(["Its standard output ends:", *lines]) if lines else "Its standard output is empty."


def output_failures(missing: Sequence[str], unwanted: Mapping[str, str], printed: str) -> Iterator[Failure]:
    """One failure for each text. `unwanted` gives what was printed around each."""
    for text, context in unwanted.items():
        message = f"it printed '{text}'\n{context}"
        yield Failure("output", message, UNWANTED, asserted=True, assertion=NEVER_PRINTS + text)
    for text in missing:
        message = f"it did not print '{text}'\n{_ending(printed)}"
        yield Failure("output", message, MISSING, asserted=True, assertion=f"prints: {text}")


def unwanted_text(failure: Failure) -> str:
    """The entry of `never_prints` that a failure is about."""
    return (failure.assertion or "").removeprefix(NEVER_PRINTS)


def warning_failure(warned: Warned) -> Failure:
    return Failure("warning", warned.message, warned.category, warned.module)

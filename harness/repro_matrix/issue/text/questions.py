"""What a reporter must be asked before anything can be tried."""

from collections.abc import Iterator, Sequence

from repro_matrix.issue.text.matcher import ASK_FOR_FAILURE
from repro_matrix.issue.text.reading import Reading

ASK_FOR_SCRIPT = "Could you post a short script that shows the failure when run by itself, with its imports?"
ASK_NOT_TO_WAIT = "The script only waits, in its own code. Could you make it end by itself when all is well?"


def ask_about_line(line: str) -> str:
    said = line.replace("`", "'")[:200]
    return f"`{said}` is not valid Python, and was left out. Could you post the script in a code block?"


def questions_for(reading: Reading, lacking: Sequence[str]) -> Iterator[str]:
    """`lacking` are the imports that no index has."""
    if not (reading.script or reading.command):
        yield ASK_FOR_SCRIPT
    if not reading.symptoms:
        yield ASK_FOR_FAILURE
    failures = " ".join(symptom.failure.message for symptom in reading.symptoms)
    for name in (*reading.own_modules, *lacking):
        if f"No module named '{name}" not in failures.replace("_", "-") + failures:
            yield ask_for_module(name)


def ask_for_module(name: str) -> str:
    return (
        f"The script needs `{name}`, which cannot be installed from the index. Where is it from? "
        "If it is your own, could you put what is needed of it into the script?"
    )

"""Makes a case of what a report says to run."""

from repro_matrix.issue.text.reading import Reading
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.outline import only_defines_tests
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.files import write_whole

HANG_DEADLINE = 60.0
"""Each probe that hangs costs all of it."""


def report_case(reading: Reading, timeout: float | None, store: Store) -> Case:
    """In the store, under a name that its text gives, so that a bisect's probes are found again."""
    assert reading.script
    code = reading.script.code
    folder = store.folder(f"reports/{content_key(code)}/report")
    write_whole(folder / "repro.py", code.encode())
    name = "test_repro.py" if only_defines_tests(folder / "repro.py") else "repro.py"
    write_whole(folder / name, code.encode())
    hangs = any(symptom.failure.kind == "timeout" for symptom in reading.symptoms)
    settings = CaseModel(timeout=timeout or (HANG_DEADLINE if hangs else None))
    scripts, tests = ((name,), ()) if name == "repro.py" else ((), (name,))
    return Case("report", folder, folder, (name,), scripts, tests, settings, {})

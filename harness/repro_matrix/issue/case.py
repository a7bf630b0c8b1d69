"""Makes a case of what a report says to run."""

from repro_matrix.issue.text.reading import Reading
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.outline import only_defines_tests
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.files import write_whole

HANG_DEADLINE = 60.0
"""Each probe that hangs costs all of it."""
COMMAND = "reported"
"""The name of the check that runs the reporter's command."""


def report_case(reading: Reading, timeout: float | None, store: Store) -> Case:
    """In the store, under a name that its text gives, so that a bisect's probes are found again."""
    script, command = reading.script, reading.command
    texts = {**reading.files, **({script.name: script.code} if script else {})}
    files = {name: text.encode("utf-8", "surrogateescape") for name, text in texts.items()}
    key = content_key(command and command.text, {name: data.hex() for name, data in files.items()})
    folder = store.folder(f"reports/{key}/report")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, data)
    hangs = any(symptom.failure.kind == "timeout" for symptom in reading.symptoms)
    timeout = timeout or (HANG_DEADLINE if hangs else None)
    if command:
        settings = CaseModel(timeout=timeout, commands={COMMAND: command.text})
        return Case("report", folder, folder, tuple(files), (), (), settings, {})
    assert script
    if only_defines_tests(folder / script.name):
        write_whole(folder / "test_repro.py", files.pop(script.name))
        names = tuple(dict.fromkeys([*files, "test_repro.py"]))
        return Case("report", folder, folder, names, (), ("test_repro.py",), CaseModel(timeout=timeout), {})
    return Case("report", folder, folder, tuple(files), (script.name,), (), CaseModel(timeout=timeout), {})

"""Reads a job, runs its checks one process at a time, and prints what it saw as JSON lines."""

import atexit
import json
import os
import platform
import shutil
import signal
import site
import sys
import tempfile
from typing import Any, Dict, List

from . import candidates, emulation, facts, names, procfs
from .command import run_command
from .process import Event, add_failure
from .runner import CaseRunner, emit
from .script_tests import read_record
from .suite import NO_TEST, Suite


def _run_script(runner: CaseRunner, file: str) -> Event:
    printed = runner.printed(file)
    worker = runner.worker(printed)
    outcome: Event = {}
    descriptor, record = tempfile.mkstemp(prefix="tests-", dir=runner.job["scratch"])
    os.close(descriptor)
    # Where warnings are forbidden, each Python of the check watches for them from its start.
    warnings_record = "" if printed.rules["warnings"] else printed.record.path
    task = {"file": file, "record": record, "warnings_record": warnings_record}
    runner.run(worker, "script", task, outcome.update)
    output = worker.take_output()
    violent = worker.violent_end(output)
    if violent or worker.status not in ((0, 1) if outcome.get("failure") else (0,)):
        add_failure(outcome, violent or worker.exit_failure(output))
    elif not outcome.get("failure"):
        tests = read_record(record)
        failed = outcome.get("failed_tests") or tests.get("failed_tests")
        if failed:
            message = "exited with status 0, although " + failed
            add_failure(outcome, {"kind": "exit", "status": 0, "message": message})
        else:
            outcome.update(tests)
    outcome.update(output=output, seconds=worker.seconds(), notes=worker.notes)
    printed.add_to(outcome)
    return worker.excuse(outcome)


def _run_case(runner: CaseRunner, has_pytest: bool) -> None:
    case = runner.case
    for script in filter(runner.wants, case["scripts"]):
        runner.report(script, _run_script(runner, script))
    for name in filter(runner.wants, case["commands"]):
        runner.report(name, run_command(runner, name, has_pytest))
    files = [
        name
        for name in case["tests"]
        if not runner.omits(name) and any(names.may_reach(glob, name) for glob in case["only"] or ["*"])
    ]
    if not has_pytest:
        for name in files:
            runner.report(name, {"problem": "pytest is not installed for " + sys.executable})
        return
    for group in [files] if case["isolation"] == "case" else [[name] for name in files]:
        Suite(runner, group).run()
    if not (runner.reported or case["only"] or case["omit"] or case["pytest_arguments"]):
        for name in files:
            runner.report(name, {"skipped": NO_TEST})


def _known_folders(job: Dict[str, Any]) -> List[str]:
    """Those whose files belong to the environment, or were laid out for this job."""
    prefixes = (sys.prefix + os.sep, sys.base_prefix + os.sep, site.getusersitepackages())
    installed = [entry for entry in sys.path if entry.startswith(prefixes)]
    return [*installed, job["tooling"], job["root"], job["scratch"]]


def main(path: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that workers are ended
    procfs.adopt_orphans()
    with open(path, encoding="utf-8") as file:
        job: Dict[str, Any] = json.load(file)
    job["root"] = os.path.dirname(os.path.abspath(path))
    job["tooling"] = os.path.join(sys.prefix, job["tooling"])
    sites = [job["tooling"], *(path for path in sys.path if path.endswith("site-packages"))]
    job["sites"] = sites if job["list_imports"] else []

    job["scratch"] = os.path.realpath(tempfile.mkdtemp(prefix="repro-"))
    atexit.register(shutil.rmtree, job["scratch"], ignore_errors=True)

    job["known_folders"] = _known_folders(job) if job["sees_machine"] else []

    found = facts.installed(sys.prefix, sys.path)
    tooling = facts.installed(job["tooling"], [job["tooling"]])["packages"]
    emit("facts", python=platform.python_version(), tooling=tooling, **found)
    if job["emulator"]:
        job["emulator"] = tempfile.mkdtemp(prefix="repro-emulator-")
        emulation.lay_out(job["root"], job["emulator"])
    if job["probe"]:
        runner = CaseRunner(job, job["probe"])
        emit("probed", outcome=runner.with_journal(_run_script(runner, "probe.py")))
    if job.get("takes_orders"):
        candidates.serve(job, job["cases"][0], _run_script)
        return
    for case in job["cases"]:
        runner = CaseRunner(job, case)
        _run_case(runner, "pytest" in tooling or "pytest" in found["packages"])
        emit("finished", case=case["id"], outside=runner.outside_files())

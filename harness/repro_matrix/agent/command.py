"""Runs a command as an argument list, and finds the exception, if any, that made it fail."""

import os
import re
import shutil
import sys
import time
from typing import Dict, List, Optional

from . import child, child_pytest, procfs, startup
from .printed import Printed
from .process import Event, Worker, add_failure, signal_name
from .record import Entry, Record
from .runner import CaseRunner

PYTEST_INTERNAL_ERROR = 3
STUCK_SECONDS = 5.0
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
"""Without these, it refuses to start as root, or more ranks than the machine has cores."""


class _NoProgramError(Exception):
    pass


class _NoFolderError(Exception):
    pass


def _interpreter_of(program: str) -> str:
    """The Python that a console script names by its path, if it names one."""
    try:
        with open(program, "rb") as file:
            found = re.match(rb"#! *(/\S*/python[\d.]*)\s", file.readline(1000))
    except OSError:
        return ""
    return os.fsdecode(found.group(1)) if found else ""


def _resolved(arguments: List[str], env: Dict[str, str], sees_machine: bool) -> List[str]:
    """Outside a container the PATH also has the machine's programs, which would test another Python."""
    name, own = arguments[0], startup.own_programs()
    if name in own:
        return own[name] + arguments[1:]
    if "/" in name:
        return arguments
    program = shutil.which(name, path=env["PATH"])
    if program is None:
        raise _NoProgramError(
            "the environment has no program '{}'. Add the package that brings it.".format(name)
        )
    python = program if re.fullmatch(r"python[\d.]*", name) else _interpreter_of(program)
    if python and not startup.is_this_python(python):
        if python != program and program.startswith(sys.prefix + os.sep):
            return [sys.executable, program, *arguments[1:]]  # the environment was installed elsewhere
        if python != program and not sees_machine:
            return arguments  # it came with one of the environment's apt packages
        raise _NoProgramError(
            "'{}' is not in the environment, and {} belongs to another Python. "
            "Add the package that brings it.".format(name, program)
        )
    return arguments


class _StuckRank:
    """An MPI rank that raises then waits for the others, which wait for it. The command has failed."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._since: Dict[int, float] = {}

    def is_there(self) -> bool:
        self._record.update()
        now = time.monotonic()
        for entry in self._record.of("raised"):
            if entry["depth"] == 0:
                self._since.setdefault(entry["pid"], now)
        overdue = {pid for pid, since in self._since.items() if now - since > STUCK_SECONDS}
        return bool(overdue and overdue.intersection(procfs.descendants(())))


def _cause(record: Record, worker: Worker, is_launcher: bool) -> Optional[Entry]:
    """The uncaught exception that the command failed of. One that a parent lived with is not it."""
    raised = record.of("raised")
    own = next((entry for entry in raised if entry["pid"] == worker.pid), None)
    others = [entry for entry in raised if entry["pid"] != worker.pid]
    if is_launcher and others:
        return min(others, key=lambda entry: int(entry["depth"]))  # of the ranks, the first to raise
    started = [entry["pid"] for entry in record.of("started") if entry["depth"] == 0]
    if own or not started or worker.pid in started or worker.status != 1:
        return own
    # A wrapper, such as a shell script, ends with the status of the last thing that it ran.
    return next((entry for entry in others if entry["pid"] == started[-1]), None)


def _add_exception(outcome: Event, entry: Entry, worker: Worker) -> None:
    report = entry["report"]
    is_printed_last = entry["event"] == "raised" and entry["pid"] == worker.pid
    add_failure(outcome, report["failure"], "" if is_printed_last else report["traceback"], report["frames"])


def _crashed_rank(record: Record, worker: Worker) -> Optional[Event]:
    """torchrun says so when a signal ended a rank. What the other ranks raise then only follows from it."""
    for entry in record.of("raised"):
        if entry["pid"] == worker.pid and entry["signal"]:
            message = "a process that it started was ended by this signal"
            return {"kind": "signal", "signal": signal_name(entry["signal"]), "message": message}
    return None


def _add_failures(outcome: Event, command: Event, record: Record, worker: Worker) -> None:
    """For a command that did not exit with 0."""
    violent = worker.violent_end(outcome["output"])
    crash, cause = _crashed_rank(record, worker), _cause(record, worker, command["is_launcher"])
    tests = record.of("test_failed") if command["needs_pytest"] or not cause else []
    for entry in tests:
        _add_exception(outcome, entry, worker)
    if tests and (record.of("more_tests_failed") or worker.status == PYTEST_INTERNAL_ERROR):
        add_failure(outcome, worker.exit_failure(outcome["output"], ", and more failed than these tests"))
    if crash:
        add_failure(outcome, crash)
    elif cause and not tests:
        _add_exception(outcome, cause, worker)
    if worker.stopped_for == "stuck":
        worker.notes.append("a rank raised and then waited for the others, so the command was ended")
    elif violent or not outcome.get("failure"):
        add_failure(outcome, violent or worker.exit_failure(outcome["output"]))


def _judge_success(outcome: Event, command: Event, printed: Printed) -> None:
    """For a command that exited with 0, which pytest also does without having run a test."""
    record = printed.record
    outcome["changed"] = {k: v for entry in record.of("changed") for k, v in entry["variables"].items()}
    sessions = record.of("session_finished")
    skips = [session["skip"] for session in sessions if session["skip"] is not None]
    if command["needs_pytest"] and len(sessions) < len(record.of("session_started")):
        message = "exited with status 0 before pytest had finished"
        add_failure(outcome, {"kind": "exit", "status": 0, "message": message})
    elif command["needs_pytest"] and skips and not any(session["ran"] for session in sessions):
        outcome["skipped"] = "all its tests were skipped: " + skips[0]
    elif printed.rules["warnings"] and (not record.of("started") or record.of("warnings_unseen")):
        outcome["problem"] = (
            "its warnings cannot be seen. That needs a Python that is started without -I, -E and -S, "
            "and for tests, pytest 3.8 or newer."
        )


def _start(runner: CaseRunner, command: Event, worker: Worker, printed: Printed) -> None:
    with runner.workspace(command["copy"], command["env"], command["needs_pytest"]) as (top, cwd, env):
        cwd = env["PWD"] = os.path.normpath(os.path.join(cwd, command["workdir"]))
        if not os.path.isdir(cwd):
            raise _NoFolderError
        for name in (child.DEPTH, child_pytest.INSIDE_TEST):
            env.pop(name, None)
        if command["is_mpi"]:
            env = dict(OPEN_MPI, **env)
            worker.is_stuck = _StuckRank(printed.record).is_there
        settings = {name: runner.job[name] for name in ("after_import", "guarded")}
        printed.watch_pythons(env, top=top, is_command=True, outside=runner.outside, **settings)
        startup.offer_programs(printed.folder, env)
        arguments = _resolved(command["arguments"], env, runner.job["sees_machine"])
        try:
            worker.run_program(arguments, cwd, env)
        except OSError as error:
            if worker.pid:
                raise
            reason = os.strerror(error.errno or 0)
            raise _NoProgramError("'{}' cannot be started: {}.".format(arguments[0], reason)) from error


def run_command(runner: CaseRunner, name: str, has_pytest: bool) -> Event:
    command = runner.case["commands"][name]
    if command["is_pytest"] and not has_pytest:
        return {"problem": "pytest is not installed for " + sys.executable, "missing_program": "pytest"}
    printed = runner.printed(name)
    worker = runner.worker(printed)
    worker.notes += command["notes"]
    try:
        _start(runner, command, worker, printed)
    except _NoFolderError:
        return {"problem": "there is no folder '{}' to run in. Correct `workdir`.".format(command["workdir"])}
    except _NoProgramError as error:
        return {"problem": str(error), "missing_program": command["arguments"][0]}
    outcome: Event = {"output": worker.take_output(), "seconds": worker.seconds(), "notes": worker.notes}
    printed.record.update()
    if worker.status or worker.stopped_for:
        _add_failures(outcome, command, printed.record, worker)
    else:
        _judge_success(outcome, command, printed)
    printed.add_to(outcome)
    return worker.excuse(outcome)

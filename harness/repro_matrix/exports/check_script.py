"""A cell's checks as a shell script, for an image that has no agent."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence

from repro_matrix.agent.names import covers, may_reach, selects
from repro_matrix.backends.job import Assignment
from repro_matrix.backends.layout import PREFIX, ROOT
from repro_matrix.devices.setup import DeviceSetup
from repro_matrix.exports.bundle.archive import case_folder
from repro_matrix.exports.bundle.record import top_of
from repro_matrix.packages.lockfile import TOOLING
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.outline import visible_checks

PLUGINS = f"/{ROOT}/plugins"
START = """\
status=5  # nothing has run
note() {
    case $1 in 5) ;; 0) [ "$status" = 1 ] || status=0 ;; *) status=1 ;; esac
}
# check NAME SECONDS COMMAND...
check() {
    name=$1; shift
    printf '== %s\\n' "$name"
    timeout -k 5 "$@" && note 0 && return
    ended=$?
    # Where tests are chosen, pytest's 5 says that this file has none of them.
    [ "$ended" = 5 ] && [ -n "$chosen" ] && return
    printf '== %s failed with status %s\\n' "$name" "$ended"
    note 1
}"""
END = """\
[ "$status" = 5 ] && echo '== no check ran'
[ "$status" = 0 ]
"""


def folder_of(number: int, case: Case) -> str:
    return f"/{ROOT}/{case_folder(number, top_of(case))}"


def chooses_tests(assignment: Assignment) -> bool:
    return bool(assignment.case.tests and (assignment.only or assignment.omit))


def checks_of(assignment: Assignment) -> tuple[list[str], list[str]]:
    """Its scripts, and the pytest files that may hold a chosen test."""
    case, only = assignment.case, assignment.only or ["*"]
    kept = [f for f in (*case.scripts, *case.tests) if not any(covers(glob, f) for glob in assignment.omit)]
    return (
        [file for file in kept if file in case.scripts and any(selects(glob, file) for glob in only)],
        [file for file in kept if file in case.tests and any(may_reach(glob, file) for glob in only)],
    )


def _exports(variables: Mapping[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]


def _case(number: int, assignment: Assignment, environment: Environment, setup: DeviceSetup) -> Iterator[str]:
    case, (scripts, tests) = assignment.case, checks_of(assignment)
    timeout, top = case.settings.timeout or environment.limits.timeout, folder_of(number, case)
    yield f"cd {shlex.quote(f'{top}/{case.folder.relative_to(case.root).as_posix()}')} || exit"
    yield from _exports(setup.over({**environment.env, **case.settings.env}))
    yield "chosen="
    python = f"{PREFIX}/bin/python"
    for script in scripts:
        name = f"{case.id} {script}"
        yield shlex.join(["check", name, f"{timeout:g}", python, "-X", "faulthandler", f"./{script}"])
    pytest = [python, "-m", "pytest", "--rootdir", ".", "--confcutdir", top]
    if tests:
        yield f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{PREFIX}/{TOOLING}:{PLUGINS}"'
    if tests and chooses_tests(assignment):
        only, omit = json.dumps(assignment.only or ["*"]), json.dumps(assignment.omit)
        yield from [*_exports({"CHECKS_ONLY": only, "CHECKS_OMIT": omit}), "chosen=yes"]
        pytest += ["-p", "chosen_checks"]
    for file in tests:
        count = sum(check.startswith(f"{file}::") for check in visible_checks(case))
        yield shlex.join(["check", f"{case.id} {file}", f"{timeout * max(1, count):g}", *pytest, f"./{file}"])
    yield 'exit "$status"'


def check_script(work: Sequence[Assignment], environment: Environment, setup: DeviceSetup) -> str:
    """It exits 1 if any check fails, expected or not, or if none runs."""
    lines = [START]
    for number, assignment in enumerate(work):
        lines += ["(", *(f"    {line}" for line in _case(number, assignment, environment, setup))]
        lines += ["); note $?"]
    return "\n".join([*lines, END])

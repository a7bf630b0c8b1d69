"""Each command: flags in, a workflow, and its report out. Each returns its exit status.

`--json` is declared here for its help; Output has already read it.
"""

import signal
from typing import Annotated

import typer

from repro_matrix.cli import flags, views
from repro_matrix.cli.app import app, deadline_of, filters_of
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.cli.progress import showing_progress
from repro_matrix.monitor import Monitor
from repro_matrix.runtimes.base import host_platform
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.selector import Platform
from repro_matrix.workflows import prepare
from repro_matrix.workflows.attempt import attempt
from repro_matrix.workflows.bisect import Question, bisect
from repro_matrix.workflows.doctor import examine
from repro_matrix.workflows.plan import plan
from repro_matrix.workflows.project import Options, open_project
from repro_matrix.workflows.run import run
from repro_matrix.workflows.shell import open_shell


@app.command("plan")
def plan_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    runtime: Annotated[RuntimeName, typer.Option(hidden=True)] = RuntimeName.AUTO,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """List the cells. Needs no engine and no network."""
    filters = filters_of(profile, cell, case, check)
    project = open_project(file, filters, Options(Monitor()))
    return views.show_plan(context.obj, plan(project, filters, host_platform()))


@app.command("lock")
def lock_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    upgrade: flags.Upgrade = False,
    platform: flags.Platforms = None,
    runtime: flags.Runtime = RuntimeName.AUTO,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Resolve each environment, and write the lock beside the matrix."""
    filters = filters_of(profile, cell, case, check)
    platforms: list[Platform] = [name.value for name in platform or ()]
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs, upgrade=upgrade)
        prepared = prepare.lock(open_project(file, filters, options), filters, options, platforms)
    return views.show_prepared(context.obj, prepared)


@app.command("build")
def build_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    upgrade: flags.Upgrade = False,
    runtime: flags.Runtime = RuntimeName.AUTO,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Lock what is not locked, and build each environment."""
    filters = filters_of(profile, cell, case, check)
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs, upgrade=upgrade)
        prepared = prepare.build(open_project(file, filters, options), filters, options)
    return views.show_prepared(context.obj, prepared)


@app.command("run")
def run_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    upgrade: flags.Upgrade = False,
    strict: flags.Strict = False,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Run the cases in their cells, building what is missing."""
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter, jobs, upgrade, strict)
        finished = run(file, filters_of(profile, cell, case, check), options)
    return views.show_run(context.obj, finished)


@app.command("try")
def try_command(
    context: typer.Context,
    target: flags.Target,
    requirements: flags.With = None,
    python: flags.Python = None,
    device: flags.Devices = None,
    as_of: flags.AsOf = None,
    index: flags.Indexes = None,
    timeout: flags.Timeout = None,
    environment: flags.EnvironmentName = None,
    file: flags.File = MATRIX,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    strict: flags.Strict = False,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Run one script or case in an environment given by flags. Needs no matrix."""
    adhoc = Adhoc(
        requirements or (), python, device or (), as_of, deadline_of(timeout), environment, file, index or ()
    )
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter, jobs, strict=strict)
        finished = attempt(target, adhoc, filters_of(None, cell, case, check), options)
    return views.show_run(context.obj, finished)


@app.command("bisect")
def bisect_command(
    context: typer.Context,
    target: flags.Target,
    package: Annotated[str, typer.Option(metavar="NAME", help="Or python. 'numpy>=1.20' bounds the search.")],
    good: Annotated[str | None, typer.Option(metavar="VERSION", help="A release that passes.")] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="VERSION", help="One that fails; older, for a fix.")
    ] = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="Try every release, and report every boundary.")
    ] = False,
    pre: Annotated[bool, typer.Option("--pre", help="Include pre-releases.")] = False,
    match: Annotated[
        flags.Repeated, typer.Option(metavar="TEXT", help="What the failure says. Default: learnt at --bad.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs a release, if flaky.")] = 1,
    requirements: flags.With = None,
    python: flags.Python = None,
    device: flags.Devices = None,
    as_of: flags.AsOf = None,
    index: flags.Indexes = None,
    timeout: flags.Timeout = None,
    environment: flags.EnvironmentName = None,
    file: flags.File = MATRIX,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    runtime: flags.Runtime = RuntimeName.AUTO,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Find the release in which a script or case broke, or was fixed."""
    adhoc = Adhoc(
        requirements or (), python, device or (), as_of, deadline_of(timeout), environment, file, index or ()
    )
    question = Question(package, good, bad, scan, pre, match or (), repeat)
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs)
        found = bisect(target, question, adhoc, filters_of(None, cell, case, check), options)
    return views.show_bisection(context.obj, found)


@app.command("shell")
def shell_command(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")
    ] = None,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """Open a shell in one cell, with a copy of its cases."""
    filters = filters_of(profile, cell, case, check)
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter)
        enter = open_shell(open_project(file, filters, options), filters, options, command or ())
    # From here on, Ctrl-C is meant for the program inside.
    signal.signal(signal.SIGINT, lambda *_: None)
    status = enter()
    context.obj.json({"status": status})
    return status


@app.command("doctor")
def doctor_command(
    context: typer.Context,
    runtime: flags.Runtime = RuntimeName.AUTO,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """Show what this machine can run."""
    return views.show_findings(context.obj, list(examine(Options(Monitor(), runtime))))

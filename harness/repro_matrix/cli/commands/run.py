"""`repro run`."""

from enum import StrEnum
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import app
from repro_matrix.cli.flags import MATRIX
from repro_matrix.cli.formats import Formats
from repro_matrix.cli.progress import showing_progress
from repro_matrix.execution.examine import Executor
from repro_matrix.execution.shards import parse_shard
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.run import RunOptions, run


class ExecutorName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


def _executor(name: ExecutorName, interpreter: str | None) -> Executor | None:
    if name is ExecutorName.LOCAL:
        return None
    from repro_matrix.execution.cluster import on_ray  # Ray is an extra

    return on_ray(interpreter)


@app.command("run")
@groups.with_shared_flags
def run_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    strict: flags.Strict = False,
    repeat: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Runs of a surprise, to tell if it is flaky.")
    ] = 3,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Find the release behind each new failure.")
    ] = False,
    changed: Annotated[
        bool, typer.Option("--changed", help="Reuse results whose inputs are the same.")
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Keep what an interrupted run finished.")] = False,
    cold: flags.Cold = False,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run only this part of the cells.")] = None,
    executor: Annotated[
        ExecutorName, typer.Option(help="Where cells run: here, or on the cluster at RAY_ADDRESS.")
    ] = ExecutorName.LOCAL,
    runtime: flags.Runtime = "auto",
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    brief: flags.Brief = False,
    junit: flags.Junit = None,
    markdown: flags.Markdown = None,
    html: flags.Html = None,
    json: flags.Json = None,
) -> int:
    """Run the cases in their cells, building what is missing, and say what is new."""
    asked = RunOptions(
        None if shard is None else parse_shard(shard),
        "changed" if changed else "resume" if resume else None,
        bisect,
    )
    formats = Formats(junit, markdown, html).checked(json, [file])
    formats.withdraw(context.obj)
    elsewhere = _executor(executor, interpreter)
    with formats.on_error(), showing_progress(context.obj.errors, brief=brief) as monitor:
        options = Options(
            monitor,
            runtime,
            interpreter,
            upgrade,
            jobs=jobs,
            strict=strict,
            cold=cold,
            repeats=repeat - 1,
            executor=elsewhere,
        )
        report = run(file, filters, asked, options)
    narrowed = filters.cells or filters.cases or filters.checks
    return formats.show(context.obj, report, fold=not narrowed, brief=brief)

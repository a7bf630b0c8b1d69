"""`repro run`."""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.cli.formats import Formats
from repro_matrix.execution.examine import Executor
from repro_matrix.execution.shards import parse_shard
from repro_matrix.workflows.run import RunOptions, run


class ExecutorName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


def _executor(name: ExecutorName, interpreter: str | None) -> Executor | None:
    if name is ExecutorName.LOCAL:
        return None
    from repro_matrix.execution.cluster import on_ray  # Ray is an extra

    return on_ray(interpreter)


@command("run")
def run_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    strict: flags.Strict = False,
    repeat: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Run an unexpected result's check N times.")
    ] = 3,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Find the release that caused each new failure.")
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
    interpreter: flags.Interpreter = None,
    brief: flags.Brief = False,
    junit: flags.Junit = None,
    markdown: flags.Markdown = None,
    html: flags.Html = None,
) -> int:
    """Run the cases in their cells, building what is missing, and say what is new."""
    asked = RunOptions(
        None if shard is None else parse_shard(shard),
        "changed" if changed else "resume" if resume else None,
        bisect,
    )
    formats = Formats(junit, markdown, html).checked(cli.output.json_target, [file])
    formats.withdraw(cli.output)
    with (
        formats.on_error(),
        cli.options(
            brief=brief, interpreter=interpreter, upgrade=upgrade, strict=strict, cold=cold
        ) as options,
    ):
        options = replace(options, repeats=repeat - 1, executor=_executor(executor, interpreter))
        report = run(file, filters, asked, options)
    narrowed = filters.cells or filters.cases or filters.checks
    return formats.show(cli.output, report, fold=not narrowed, brief=brief)

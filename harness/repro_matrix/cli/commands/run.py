"""`repro run`."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.cli.formats import Formats
from repro_matrix.errors import ConfigError
from repro_matrix.execution.examine import Executor
from repro_matrix.execution.shards import parse_shard
from repro_matrix.execution.throwaway import in_throwaway_environments
from repro_matrix.workflows.run import RunOptions, run


class ExecutorName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


def _executor(name: ExecutorName, interpreter: str | None) -> Executor | None:
    if name is ExecutorName.LOCAL:
        return None
    from repro_matrix.execution.cluster import on_ray  # Ray is an extra

    return on_ray(interpreter)


def _after_dashes(arguments: list[str]) -> tuple[str, ...]:
    """The parser drops the `--`, and would pass a stray word before it on to pytest."""
    typed = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if arguments != typed:
        raise ConfigError(
            f"unexpected argument '{arguments[0]}'. Give a matrix after -f, and pytest's arguments after --."
        )
    return tuple(arguments)


@command("run")
def run_command(
    cli: Invocation,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGUMENT...]", help="Arguments for pytest.")
    ] = None,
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
    throwaway: Annotated[
        bool, typer.Option("--throwaway", help="Install one environment at a time, and keep none.")
    ] = False,
    artifact: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Keep these files, if a check writes them.")
    ] = None,
    artifacts_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Copy the kept files here, by cell and case.")
    ] = None,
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
        _after_dashes(arguments or []),
        tuple(artifact or ()),
        artifacts_to,
    )
    if throwaway and executor is not ExecutorName.LOCAL:
        raise ConfigError("--throwaway is for this machine alone. Leave out either it or --executor.")
    formats = Formats(junit, markdown, html).checked(cli.output.json_target, [file])
    formats.withdraw(cli.output)
    with (
        formats.on_error(),
        cli.options(
            brief=brief, interpreter=interpreter, upgrade=upgrade, strict=strict, cold=cold
        ) as options,
    ):
        options = replace(options, repeats=repeat - 1, executor=_executor(executor, interpreter))
        if throwaway:
            options = replace(options, throwaway=True, executor=in_throwaway_environments(options.workers))
        report = run(file, filters, asked, options)
    narrowed = filters.cells or filters.cases or filters.checks or arguments
    return formats.show(cli.output, report, fold=not narrowed, brief=brief)

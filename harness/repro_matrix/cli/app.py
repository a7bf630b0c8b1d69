"""The application, and how a command registers with it."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.output import Output
from repro_matrix.cli.progress import showing_progress

if TYPE_CHECKING:
    from repro_matrix.workflows.options import Options

Command = Callable[..., int]
app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"repro-matrix {installed_version('repro-matrix')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find out on which package versions and devices a bug appears.

    A cell is one environment on one device. A case is a folder about one bug, and its checks are scripts or
    pytest tests. New here? Start with `repro try --help`.
    """


@dataclass(frozen=True)
class Invocation:
    """What every command is given: where its words go, and the flags that all commands take."""

    output: Output
    runtime: str
    jobs: int | None

    @contextmanager
    def options(self, *, brief: bool = False, **settings: Any) -> Iterator["Options"]:
        """Yield the options for a workflow, and show its progress until the block ends."""
        from repro_matrix.workflows.options import Options  # slow, and some commands need none

        with showing_progress(self.output.errors, brief=brief) as monitor:
            yield Options(monitor, self.runtime, jobs=self.jobs, **settings)


def _flag(name: str, annotation: object, default: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def command(
    name: str, *, hide: Sequence[str] = (), parent: typer.Typer = app
) -> Callable[[Command], Command]:
    """Register a function, which takes an Invocation and then its own flags, and returns the exit status.

    `hide` names the shared flags that it ignores. It still takes them, so that a script can pass the same
    flags to every command. A parameter from `groups` stands for that group's flags.
    """
    shared = [
        _flag("runtime", flags.IdleRuntime if "runtime" in hide else flags.Runtime, "auto"),
        _flag("jobs", flags.IdleJobs if "jobs" in hide else flags.Jobs, None),
        _flag("json", flags.Json, None),
        _flag("verbose", flags.Verbose, False),
        _flag("context", typer.Context, Parameter.empty),
    ]

    def register(function: Command) -> Command:
        grouped: dict[str, Callable[..., object]] = {}
        parameters: list[Parameter] = []
        for own in list(signature(function).parameters.values())[1:]:
            if own.annotation in (groups.Globs, groups.ProfilesAndGlobs, groups.Environment):
                grouped[own.name] = get_args(own.annotation)[1]
                parameters += signature(grouped[own.name]).parameters.values()
            else:
                parameters.append(own)

        def flat(context: typer.Context, runtime: str, jobs: int | None, verbose: bool, **given: Any) -> int:
            del given["json"]  # Output has read it already, since a usage error must reach it too
            if verbose:
                context.obj.show_log()
            for group, make in grouped.items():
                given[group] = make(*map(given.pop, signature(make).parameters))
            return function(Invocation(context.obj, runtime, jobs), **given)

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*parameters, *shared)]
        flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parent.command(name, help=function.__doc__, short_help=function.__doc__)(flat)
        return function

    return register

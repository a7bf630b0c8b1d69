"""Flags that always come together, and reach a command as one value."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Annotated, Any, get_args

from repro_matrix.cli import flags
from repro_matrix.errors import ConfigError
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.document import seconds
from repro_matrix.spec.selection import Filters


def deadline_of(timeout: str | None) -> float | None:
    try:
        return seconds(timeout) if timeout else None
    except ValueError as error:
        raise ConfigError(f"--timeout: {error}") from error


def _globs(cell: flags.Cells = None, case: flags.Cases = None, check: flags.Checks = None) -> Filters:
    return _filters(None, cell, case, check)


def _filters(
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
) -> Filters:
    return Filters(profile or (), cell or (), case or (), check or ())


def _environment(
    requirements: flags.With = None,
    python: flags.Python = None,
    device: flags.Devices = None,
    as_of: flags.AsOf = None,
    index: flags.Indexes = None,
    timeout: flags.Timeout = None,
    environment: flags.EnvironmentName = None,
    file: flags.File = flags.MATRIX,
) -> Adhoc:
    deadline = deadline_of(timeout)
    return Adhoc(requirements or (), python, device or (), as_of, deadline, environment, file, index or ())


Globs = Annotated[Filters, _globs]
ProfilesAndGlobs = Annotated[Filters, _filters]
Environment = Annotated[Adhoc, _environment]


def with_shared_flags(command: Callable[..., int]) -> Callable[..., int]:
    """The command as Typer must see it: with --verbose, and each group's flags in place of its parameter."""
    groups: dict[str, Callable[..., object]] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation in (Globs, ProfilesAndGlobs, Environment):
            groups[name] = get_args(parameter.annotation)[1]
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    parameters.append(
        inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=flags.Verbose)
    )

    def flat(**given: Any) -> int:
        if given.pop("verbose"):
            given["context"].obj.show_log()
        for name, make in groups.items():
            given[name] = make(*map(given.pop, inspect.signature(make).parameters))
        return command(**given)

    update_wrapper(flat, command)
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    flat.__signature__ = signature  # type: ignore[attr-defined]
    return flat

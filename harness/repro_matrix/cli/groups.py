"""Flags that always come together, and reach a command as one value."""

from typing import Annotated

from repro_matrix.cli import flags
from repro_matrix.errors import ConfigError
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.document import seconds
from repro_matrix.spec.selection import Filters


def deadline_of(timeout: str | None, flag: str = "--timeout") -> float | None:
    try:
        return seconds(timeout) if timeout else None
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from error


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

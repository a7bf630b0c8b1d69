"""The application that commands register with, and the reading of flags that they share."""

from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from repro_matrix.cli import flags
from repro_matrix.errors import ConfigError
from repro_matrix.spec.document import seconds
from repro_matrix.spec.selection import Filters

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
    """On which framework versions and devices does this bug appear?"""


def filters_of(*lists: flags.Repeated) -> Filters:
    return Filters(*(values or () for values in lists))


def deadline_of(timeout: str | None) -> float | None:
    try:
        return seconds(timeout) if timeout else None
    except ValueError as error:
        raise ConfigError(f"--timeout: {error}") from error

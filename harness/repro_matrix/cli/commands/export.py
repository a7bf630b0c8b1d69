"""`repro export`."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from json import loads
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, app, command
from repro_matrix.cli.output import Output
from repro_matrix.errors import ConfigError, listed
from repro_matrix.exports.tox import caveats
from repro_matrix.reports.closing import render
from repro_matrix.reports.terminal import printable
from repro_matrix.results.documents import result_document
from repro_matrix.workflows.export import Exported, Subject, export_bundle, export_dockerfile, export_schema
from repro_matrix.workflows.export_tox import export_tox

MAX_NAMES = 20
MaybeTarget = Annotated[
    Path | None, typer.Argument(metavar="[SCRIPT_OR_CASE]", help="As for `try`. Default: the matrix's cases.")
]
FileOrStdout = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: standard output.")
]

export = typer.Typer(help="Write a bundle, Dockerfile, tox configuration or schema.", rich_markup_mode=None)
app.add_typer(export, name="export")


@command("bundle", parent=export)
def bundle_command(
    cli: Invocation,
    target: MaybeTarget = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: CASE.repro.zip.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Add the images, to need no network.")] = False,
    *,
    adhoc: groups.Environment,
    filters: groups.ProfilesAndGlobs,
) -> int:
    """Run the checks, and write one file that `repro replay` reruns elsewhere."""
    if output == Path("-"):
        raise ConfigError("-o -: a bundle is a zip, and cannot go to standard output. Name a file.")
    subject = Subject(target, adhoc, filters)
    with cli.options() as options:
        exported = export_bundle(subject, output, offline, options)
    return _show_exported(cli.output, exported)


def _written(exported: Exported) -> Iterator[str]:
    """It names the files and variables, since the user is about to give them away."""
    path, manifest = exported.path, exported.manifest
    assert path
    assert manifest
    files = list(dict.fromkeys(name for case in manifest.cases for name in case.files))
    variables = [*(e.env for e in manifest.environments), *(case.settings.env for case in manifest.cases)]
    data = [name for environment in manifest.environments for name in environment.used.data]
    size = path.stat().st_size
    yield f"Wrote {path} ({f'{size / 1e6:,.0f} MB' if size > 1e6 else f'{size / 1e3:.0f} kB'})."
    for label, names in {
        "files": files,
        "the source code of": [
            *(project.top for project in manifest.projects),
            *dict.fromkeys(name for each in manifest.environments for name in each.lock.addressed),
        ],
        "variables, with their values": list(dict.fromkeys(name for each in variables for name in each)),
        "left out, as no check passed or failed": exported.left_out,
        "left out, as a bundle carries no data": list(dict.fromkeys(data)),
    }.items():
        if names:
            yield f"  {label}: {listed(names, MAX_NAMES)}"


def _show_exported(output: Output, exported: Exported) -> int:
    run = exported.run
    problem = (
        "" if exported.path else str(run.error or "no check passed or failed, so no bundle was written.")
    )
    error = {"error": {"message": problem}} if problem else {}
    results = list(map(result_document, run.report.results))
    output.json(error | {"file": exported.path and str(exported.path.absolute()), "results": results})
    if run.report.results:
        output.show(render(run.report, output.width))
    if problem:
        output.complain(problem)
    else:
        output.show(Text(printable(line)) for line in _written(exported))
    return exported.exit_status


@command("dockerfile", hide=["jobs"], parent=export)
def dockerfile_command(
    cli: Invocation,
    target: MaybeTarget = None,
    output: FileOrStdout = None,
    *,
    adhoc: groups.Environment,
    filters: groups.ProfilesAndGlobs,
) -> int:
    """Write one environment and its checks as a Dockerfile that needs nothing else."""
    path = None if output == Path("-") else output
    subject = Subject(target, adhoc, filters)
    with cli.options() as options:
        made = export_dockerfile(subject, path, options)
        for line in (f"Wrote {made.cell} to {path or 'standard output'}.", *made.caveats):
            options.monitor.note(printable(line))
    cli.output.json({"file": path and str(path.absolute()), "cell": made.cell, "dockerfile": made.text})
    if path is None and cli.output.json_target != "-":
        sys.stdout.buffer.write(made.text.encode())  # exactly, whatever the locale
        sys.stdout.buffer.flush()
    return 0


@command("tox", parent=export)
def tox_command(
    cli: Invocation,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The locks go beside it, in FILE.d.")
    ] = Path("tox.ini"),
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
) -> int:
    """Write a tox configuration with an environment for each cell, from the lock."""
    with cli.options() as options:
        cells = export_tox(file, filters, output, options)
    environments = [
        {"name": name, "cell": each.cell.id, "reason": each.refusal, "left_out": list(each.left_out)}
        for name, each in cells.items()
    ]
    cli.output.json({"file": str(output.absolute()), "environments": environments})
    lines = [f"Wrote {output} and {output}.d/. Run it with `tox -c {output}`.", *caveats(cells)]
    cli.output.show(Text(printable(line)) for line in lines)
    return 0


class SchemaName(StrEnum):
    MATRIX = "matrix"
    CASE = "case"


@command("schema", hide=["runtime", "jobs"], parent=export)
def schema_command(cli: Invocation, name: SchemaName, output: FileOrStdout = None) -> int:
    """Write the JSON Schema of matrix.yaml or of case.yaml, for an editor."""
    path = None if output == Path("-") else output
    text = export_schema(name, path)
    cli.output.json({"file": path and str(path.absolute()), "json_schema": loads(text)})
    if path is None and cli.output.json_target != "-":
        sys.stdout.write(text)
    return 0

"""`repro issue`."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.errors import ConfigError
from repro_matrix.issue.outcome import Triage
from repro_matrix.reports.reply import reply
from repro_matrix.reports.terminal import inert, printable
from repro_matrix.reports.triage import fact_lines, triage_document
from repro_matrix.spec.cell import parse_moment
from repro_matrix.spec.command import Command, parse_command
from repro_matrix.workflows.issue import IssueOptions, reproduce


def _moment(text: str) -> datetime:
    try:
        moment = parse_moment(text)
    except ValueError:
        raise ConfigError(f"--date: '{text}' is not a date. Write it as 2022-05-26.") from None
    if (moment.date() - datetime.now(UTC).date()).days > 1:
        raise ConfigError(f"--date: {text} is in the future. Give the day of the report.")
    return moment


def _command(text: str | None) -> Command | None:
    try:
        return None if text is None else parse_command(text)
    except ValueError as error:
        raise ConfigError(f"--command: {error}") from None


def _closing_lines(triage: Triage, saved: Path | None) -> list[str]:
    attempt = triage.conclusive
    lines = []
    if not attempt and not triage.reading.script:
        lines.append("Pass --script FILE for a script of your own, or --repo and --command for a project's.")
    if attempt and attempt.trial.probe.log:
        lines.append(f"Log: {attempt.trial.probe.log}")
    if saved and (saved / "matrix.yaml").exists():
        lines.append(f"Saved, with this reply. To run it: {shlex.join(['repro', 'run', '-f', str(saved)])}")
    elif saved:
        lines.append(f"There is no case to keep, so {saved} holds only this reply.")
    return lines


@command("issue")
def issue_command(
    cli: Invocation,
    source: Annotated[
        str, typer.Argument(metavar="FILE_OR_URL", help="A file, a GitHub issue, or - for standard input.")
    ],
    script: Annotated[
        str | None, typer.Option(metavar="FILE", help="Run this script in place of the report's.")
    ] = None,
    repositories: Annotated[
        list[str] | None,
        typer.Option(
            "--repo",
            metavar="PATH_OR_URL",
            help="The git repository to run in. Repeat it for siblings on no index.",
        ),
    ] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="The first --repo's commit. Default: the traceback's.")
    ] = None,
    typed: Annotated[
        str | None,
        typer.Option("--command", metavar="TEXT", help="Run this command in place of the report's."),
    ] = None,
    day: Annotated[
        str | None,
        typer.Option("--date", metavar="DATE", help="When it was reported. Default: the issue's own."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the facts, and run nothing.")] = False,
    bisect: Annotated[bool, typer.Option("--bisect", help="Find the release to blame.")] = False,
    shrink: Annotated[bool, typer.Option("--shrink", help="Cut the script down, for the reply.")] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a matrix, a case and the reply here.")
    ] = None,
    network: flags.Network = False,
    timeout: flags.Timeout = None,
) -> int:
    """Rebuild a bug report's environment, and see whether the same failure appears."""
    if dry_run and (bisect or shrink or save):
        raise ConfigError(
            "--dry-run runs nothing, so there is nothing to --bisect, --shrink or --save. Drop one."
        )
    if source == script == "-":
        raise ConfigError("the report and --script cannot both be standard input. Put one in a file.")
    output = cli.output
    moment = _moment(day) if day is not None else None
    asked = IssueOptions(source, script, moment, dry_run, bisect, save, network, groups.deadline_of(timeout))
    asked = replace(
        asked, repositories=repositories or (), commit=commit, command=_command(typed), shrink=shrink
    )

    def show_facts(triage: Triage) -> None:
        code = triage.reading.script.code if triage.reading.script and dry_run else ""
        listed = [Text(f"    {line}") for line in printable(code).splitlines()]
        output.show([*fact_lines(triage, output.width), Text(""), *listed])

    with cli.options() as options:
        triage = reproduce(asked, options, show_facts)
    output.json(triage_document(triage))
    if triage.verdict:
        output.show(map(Text, ["", *reply(triage).splitlines()]))
        output.errors.print(inert(Text("\n".join(["", *_closing_lines(triage, save)]))))
    return triage.verdict.exit_status if triage.verdict and not dry_run else 0

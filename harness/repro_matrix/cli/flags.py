"""The flags that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from repro_matrix.backends import BACKENDS
from repro_matrix.errors import did_you_mean

RUNTIMES = ("auto", *BACKENDS)


def _known_runtime(name: str) -> str:
    if name not in RUNTIMES:
        raise BadParameter(f"there is no runtime named '{name}'. {did_you_mean(name, RUNTIMES)}")
    return name


class PlatformName(StrEnum):
    X86_64 = "linux-x86_64"
    AARCH64 = "linux-aarch64"


MATRIX = Path("matrix.yaml")
Repeated = list[str] | None

File = Annotated[Path, Option("-f", "--file", metavar="FILE", help="The matrix file.")]
Profiles = Annotated[Repeated, Option("--profile", metavar="NAME", help="Only this profile's cells.")]
Cells = Annotated[Repeated, Option("--cell", metavar="GLOB", help="Only these cells.")]
Cases = Annotated[Repeated, Option("--case", metavar="GLOB", help="Only these cases.")]
Checks = Annotated[Repeated, Option("--check", metavar="GLOB", help="Only these checks.")]
Runtime = Annotated[
    str,
    Option(
        metavar="|".join(RUNTIMES),
        callback=_known_runtime,
        help="Where checks run: docker, podman and apptainer in containers, local in plain processes, "
        "host in a Python that you already have. auto is the first engine that is found, or else local.",
    ),
]
Interpreter = Annotated[str | None, Option(metavar="PATH", help="The Python for --runtime host.")]
Jobs = Annotated[
    int | None,
    Option("-j", "--jobs", min=1, metavar="N", help="How many cells at once. Default: one a core, up to 4."),
]
Json = Annotated[str | None, Option("--json", metavar="FILE", help="Also write JSON; - is standard output.")]
Upgrade = Annotated[bool, Option("--upgrade", help="Choose the versions again, and rewrite the lock.")]
Strict = Annotated[bool, Option("--strict", help="Exit 3 if anything is skipped.")]
Platforms = Annotated[
    list[PlatformName] | None,
    Option("--platform", help="Lock for this platform. Default: the runtime's own."),
]

With = Annotated[Repeated, Option("--with", metavar="REQ", help="A package, as numpy==1.26.4.")]
Python = Annotated[
    str | None, Option(metavar="VERSION", help="The Python version. Default: one as old as the packages.")
]
Devices = Annotated[Repeated, Option("--device", metavar="NAME", help="The device to run on. Default: cpu.")]
AsOf = Annotated[
    str | None,
    Option(
        metavar="X", help="Choose unpinned packages as of this time: a date, now, or a pinned package's name."
    ),
]
Timeout = Annotated[str | None, Option(metavar="SECONDS", help="How long a check may take. Default: 120.")]
EnvironmentName = Annotated[
    str | None, Option("--environment", metavar="NAME", help="Start from this environment of the matrix.")
]
Indexes = Annotated[Repeated, Option("--index", metavar="URL", help="An extra index, searched first.")]
Network = Annotated[bool, Option("--network", help="Let the check reach the network.")]
Target = Annotated[
    Path, Argument(metavar="SCRIPT_OR_CASE", help="A script, a pytest file or a case's folder.")
]
IdleJobs = Annotated[int | None, Option("-j", "--jobs", hidden=True)]

IdleRuntime = Annotated[str, Option("--runtime", callback=_known_runtime, hidden=True)]
Cold = Annotated[
    bool,
    Option("--cold", help="Start a new Python for each test. By default, a file's tests share its import."),
]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Also write Markdown, for a step summary.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write one self-contained page.")]


Brief = Annotated[bool, Option("--brief", help="Print one line for each case, in place of the tables.")]
Verbose = Annotated[bool, Option("--verbose", help="Log each step and each program that is started.")]

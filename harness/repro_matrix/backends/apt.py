"""Which Debian packages a system has."""

from collections.abc import Callable, Sequence

from repro_matrix.monitor import Monitor
from repro_matrix.spec.cell import Environment
from repro_matrix.system.processes import Completed, run_process


def apt_versions(run: Callable[[Sequence[str]], Completed], packages: Sequence[str]) -> dict[str, str]:
    """The versions of those that are installed, or that an installed package provides."""
    if not packages:
        return {}
    listing = run(
        ["dpkg-query", "--show", "--showformat=${db:Status-Status}\t${Version}\t${Package},${Provides}\n"]
    )
    rows = [line.split("\t") for line in listing.stdout.splitlines() if line.startswith("installed\t")]
    found = {
        name.split()[0]: version for _, version, names in rows for name in names.split(",") if name.strip()
    }
    return {
        name: found[name] for name in (package.partition("=")[0] for package in packages) if name in found
    }


def apt_versions_here(environment: Environment, monitor: Monitor) -> dict[str, str]:
    return apt_versions(lambda command: run_process(command, monitor), environment.apt)

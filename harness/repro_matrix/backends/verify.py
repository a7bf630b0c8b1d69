"""Compares what is really installed with what was asked for."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker

from repro_matrix.backends.job import Installed
from repro_matrix.frameworks import builds_of
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.project import distributions_in
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import python_satisfies, satisfies


def _differs(name: str, wanted: str, found: str | None) -> str:
    return f"{name} {wanted} is wanted, but {f'{found} is' if found else 'none is'} installed"


def with_markers_settled(environment: Environment, python: str) -> Environment:
    """For this machine, and an interpreter that no lock describes."""
    facts = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": python}
    apply = [r for r in environment.packages if not r.marker or Marker(r.marker).evaluate(facts)]
    return replace(environment, packages=tuple(replace(request, marker="") for request in apply))


def unmet_requests(environment: Environment, found: Installed, lock: Lock | None) -> Iterator[str]:
    """Only a lock can say which release `latest` is."""
    python = environment.python
    wanted_python = f"==3.{lock.minor}.*" if lock and python.kind == "latest" else python.specifier
    if not python_satisfies(found.python, wanted_python):
        yield _differs("Python", python.text, found.python)
    locked = lock.versions(environment) if lock else {}
    versions = found.versions(environment)
    for request in environment.requests:
        version = next((versions[name] for name in builds_of(request.name) if name in versions), None)
        if request.marker:
            continue  # it may not apply to this Python; the lock's own entries are checked
        if version is None or not request.allows(version):
            yield _differs(request.name, request.text, version)
        elif request.kind == "latest" and request.name not in locked:
            yield f"nothing says which release {request} is; run `repro lock` first"
        elif request.kind == "latest" and not satisfies(version, f"=={locked[request.name]}"):
            yield _differs(request.name, f"latest ({locked[request.name]})", version)


def departures(lock: Lock, found: Installed, project: Path | None) -> Iterator[str]:
    """`project` is where the user's own is installed."""
    for name, version in distributions_in(project).items() if project else ():
        if found.packages.get(name) != version:
            yield _differs(f"the project {name}", version, found.packages.get(name))
    if found.python != lock.python:
        yield _differs("Python", lock.python, found.python)
    for locked, seen in (
        (lock.conda, found.conda),
        (lock.packages, found.packages),
        (lock.tooling or {}, found.tooling),
    ):
        for name, package in locked.items():
            if name not in seen or not satisfies(seen[name], f"=={package.version}"):
                yield _differs(name, package.version, seen.get(name))

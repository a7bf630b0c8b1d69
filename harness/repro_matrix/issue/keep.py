"""Writes a reproduction as a project of its own: a matrix, its lock and a case."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from repro_matrix.errors import ConfigError
from repro_matrix.issue.kept_case import case_settings
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.settle import NAME
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.search.probes import Trial
from repro_matrix.spec.case import Case
from repro_matrix.spec.device import Device, built_in_device
from repro_matrix.spec.git_source import GitSource
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.store.store import Store
from repro_matrix.system.archives import write_files
from repro_matrix.system.machine import Platform

PASSING = "passing"


def require_empty(folder: Path) -> None:
    """Asked before the work, so that its result is not lost to a slip."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise ConfigError(f"--save {folder}: is not empty. Name a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"--save {folder}: {error.strerror}. Name a new folder.") from error


def _project(repositories: Sequence[GitSource]) -> dict[str, Any]:
    if not repositories:
        return {}
    project, *siblings = (
        {"git": each.public_address, "rev": each.rev, "folder": each.name} for each in repositories
    )
    optional = {"siblings": siblings, "without": list(repositories[0].without)}
    return {**project, **{key: value for key, value in optional.items() if value}}


def _environment(trial: Trial, device: Device) -> dict[str, Any]:
    environment, lock = trial.environment, trial.probe.lock
    assert lock
    # What was left to the date is pinned, since a case outlives any memory of that date.
    packages = {request.name: lock.packages[request.name].version for request in environment.packages}
    fields = {
        "python": environment.python.text if environment.python.kind == "exact" else f"3.{lock.minor}",
        "project": _project(environment.repositories),
        "packages": packages,
        "force": list(environment.force),
        "as_of": lock.as_of,
        "apt": list(environment.apt),
        "env": dict(environment.env),
        "network": environment.network,
        "devices": [device.name],
    }
    return {key: value for key, value in fields.items() if value}


def _device(device: Device) -> dict[str, Any]:
    fields = {"kind": device.kind, "count": device.count, "emulated": device.emulated}
    sizes = {"memory": device.memory and f"{device.memory >> 20}MiB", "capability": device.capability}
    return fields | {key: value for key, value in sizes.items() if value}


def _write(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(
        yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120), encoding="utf-8"
    )


def keep(triage: Triage, case: Case, folder: Path, store: Store, platform: Platform) -> None:
    attempt = triage.conclusive
    assert attempt
    device, trials = attempt.guess.device, {NAME: attempt.trial}
    if triage.blamed and triage.blamed.remedy:
        trials[PASSING] = triage.blamed.remedy.trial
    matrix = {"version": 1, "environments": {name: _environment(t, device) for name, t in trials.items()}}
    custom = {} if built_in_device(device.name) else {"devices": {device.name: _device(device)}}
    _write(folder / "matrix.yaml", matrix | custom)
    locks = LockFile(folder / "matrix.lock", store)
    for cell in read_matrix(folder / "matrix.yaml").cells:
        lock = trials[cell.environment.name].probe.lock
        assert lock
        locks.record(cell.environment, platform, lock)
    reading = triage.reading
    words = re.findall(r"[a-z0-9]+", (reading.report.title or str(reading.symptoms[0].failure)).lower())
    own = folder / "cases" / ("-".join(words[:6])[:60] or "report")
    own.mkdir(parents=True)
    write_files(own, {name: case.root / name for name in case.files})
    workdir = {} if case.settings.workdir == "." else {"workdir": case.settings.workdir}
    _write(own / "case.yaml", case_settings(triage, case) | workdir)

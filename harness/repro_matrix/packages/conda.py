"""Pythons and other packages from conda-forge."""

import json
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from repro_matrix.agent.facts import installed
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.packages.lockfile import CondaPackage
from repro_matrix.packages.network import certificates
from repro_matrix.packages.tags import GLIBC
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.files import write_whole
from repro_matrix.system.machine import Platform
from repro_matrix.system.processes import run_process

SUBDIRS: dict[Platform, str] = {"linux-x86_64": "linux-64", "linux-aarch64": "linux-aarch64"}
COMPILER_RUNTIME = ("libstdcxx", "libgcc", "libgomp", "_libgcc_mutex", "_openmp_mutex", "ld_impl")
FRESH_SECONDS = 20 * 60
"""How long an answer about Python alone is used again. Every lock asks two such questions."""
CondaPackages = Mapping[str, CondaPackage]
_ANSWERS: dict[str, list["CondaRecord"]] = {}


@dataclass(frozen=True)
class CondaRecord:
    name: str
    version: str
    build: str
    sha256: str
    date: datetime | None
    minors: Sequence[int]
    """The Pythons that it can be installed with."""


_RECORDS = TypeAdapter(list[CondaRecord])


def _exactly(name: str, package: CondaPackage) -> str:
    return f"{name} =={package.version} {package.build}"


class Conda:
    def __init__(self, store: Store, platform: Platform) -> None:
        self._store = store
        self.platform = platform

    def _call(self, action: str, specs: Sequence[str], **fields: Any) -> list[CondaRecord]:
        request = {
            "action": action,
            "specs": specs,
            "cache": str(self._store.folder("conda")),
            "subdir": SUBDIRS[self.platform],
            **fields,
        }
        command = [sys.executable, "-P", "-m", f"{__package__}.conda_tool", json.dumps(request)]
        env = os.environ | {"SSL_CERT_FILE": str(certificates())}
        answer = json.loads(run_process(command, self._store.monitor, env).require("use conda-forge").stdout)
        if "unsolvable" in answer:
            raise ConfigError(answer["unsolvable"])
        if "error" in answer:
            advice = "Free some space." if "No space left" in answer["error"] else "Check the network."
            said = re.sub(
                r"(?<=://)[^/@\s]+(?=@)|(?<=/t/)[^/\s]+", "****", answer["error"]
            )  # a mirror's token
            raise BrokenError(f"could not fetch from conda-forge: {said}\n{advice}")
        return _RECORDS.validate_python(answer["records"])

    def _question(self, action: str, specs: Sequence[str], fields: Mapping[str, Any]) -> str:
        return content_key(os.environ.get("REPRO_CONDA_CHANNEL"), self.platform, action, specs, fields)

    def _remembered(self, action: str, specs: Sequence[str], **fields: Any) -> list[CondaRecord]:
        """Each answer takes a process and a second or two, and many environments ask the same."""
        key = content_key(self._store.root, self._question(action, specs, fields))
        if key not in _ANSWERS:
            only_python = all(spec.split()[0] == "python" for spec in specs)
            _ANSWERS[key] = (self._recent if only_python else self._call)(action, specs, **fields)
        return _ANSWERS[key]

    def _recent(self, action: str, specs: Sequence[str], **fields: Any) -> list[CondaRecord]:
        """The answer that another command got a short while ago, or else a new one."""
        path = self._store.folder("conda/repodata/answers") / self._question(action, specs, fields)
        with suppress(OSError, ValueError):
            if 0 <= time.time() - path.stat().st_mtime < FRESH_SECONDS:
                return _RECORDS.validate_json(path.read_bytes())
        records = self._call(action, specs, **fields)
        write_whole(path, _RECORDS.dump_json(records))
        return records

    def records(self, spec: str) -> list[CondaRecord]:
        """Those that match, oldest version first."""
        return self._remembered("list", [spec])

    def solve_as_of(self, specs: Sequence[str], cutoff: datetime) -> dict[str, CondaPackage]:
        """The compiler's runtime stays today's: it shadows the system's, which apt's libraries need."""
        then = self.solve(specs, cutoff)
        held = [
            _exactly(name, package) for name, package in then.items() if not name.startswith(COMPILER_RUNTIME)
        ]
        try:
            return self.solve([*specs, *held])
        except ConfigError:
            return then

    def solve(self, specs: Sequence[str], cutoff: datetime | None = None) -> dict[str, CondaPackage]:
        """Raises ConfigError where there is no solution."""
        records = self._remembered("solve", specs, cutoff=cutoff and cutoff.isoformat(), glibc=f"2.{GLIBC}")
        return {
            r.name: CondaPackage(version=r.version, build=r.build, sha256=r.sha256)
            for r in sorted(records, key=lambda r: r.name)
        }

    def install(
        self, packages: CondaPackages, prefix: Path, final_prefix: str | None = None, *, keep: bool = True
    ) -> None:
        """Install at `prefix`, to be run from `final_prefix`. No package's own script is run.

        Unless `keep`, what has to be downloaded is not added to the store.
        """
        specs = [_exactly(name, package) for name, package in packages.items()]
        files = {each.sha256: f"{name}-{each.version}-{each.build}" for name, each in packages.items()}
        with self._store.temporary() as downloads:
            found = self._call(
                "install",
                specs,
                files=files,
                downloads=downloads,
                prefix=str(prefix),
                final_prefix=final_prefix,
                keep=keep,
            )
        if gone := sorted(set(packages) - {record.name for record in found}):
            listed = ", ".join(f"{name} {packages[name].version} {packages[name].build}" for name in gone)
            raise BrokenError(
                f"conda-forge has no file with the locked hash for {listed}. Run `repro lock --upgrade`."
            )

    def distributions(self, packages: CondaPackages) -> dict[str, str]:
        """The Python distributions inside. Their names cannot be guessed: pytorch holds torch."""
        record = self._store.folder("conda/distributions") / content_key(packages)
        with suppress(OSError, ValueError):
            return dict(json.loads(record.read_bytes()))
        with self._store.scratch() as prefix:
            self.install(packages, prefix)
            folders = map(str, prefix.glob("lib/python*/site-packages"))
            found = dict(sorted(installed(str(prefix), folders)["packages"].items()))
        write_whole(record, json.dumps(found).encode())
        return found

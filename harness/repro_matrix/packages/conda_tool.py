"""Drives py-rattler. It runs as its own process, because its threads cannot be interrupted in ours.

usage: python -m repro_matrix.packages.conda_tool REQUEST_JSON
"""

import asyncio
import json
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import rattler
from rattler import exceptions

FAULTS = tuple(
    kind
    for kind in (OSError, *vars(exceptions).values())
    if isinstance(kind, type) and issubclass(kind, Exception)
)


def _describe(record: rattler.RepoDataRecord) -> dict[str, Any]:
    wanted = [d.split()[1] for d in record.depends if d.split()[0] in ("python", "python_abi") and " " in d]
    specs = [rattler.VersionSpec(text) for text in wanted]
    return {
        "name": record.name.normalized,
        "version": str(record.version),
        "build": str(record.build),
        "sha256": (record.sha256 or b"").hex(),
        "date": record.timestamp and record.timestamp.isoformat(),
        "minors": [m for m in range(6, 30) if all(s.matches(rattler.Version(f"3.{m}.50")) for s in specs)],
    }


async def _serve(request: dict[str, Any]) -> list[rattler.RepoDataRecord]:
    cache, channels, subdirs = (
        Path(request["cache"]),
        [os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge"],  # not an argument: it may hold a token
        [rattler.Subdir(request["subdir"]), rattler.Subdir("noarch")],
    )
    client = rattler.Client.default_client()
    gateway = rattler.Gateway(cache_dir=cache / "repodata", client=client)
    if request["action"] == "solve":
        system = {"__glibc": request["glibc"], "__linux": "5.4", "__unix": "0"}
        return await rattler.solve(
            channels,
            request["specs"],
            gateway=gateway,
            platforms=subdirs,
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(n), rattler.Version(v), rattler.BuildString("0")
                )
                for n, v in system.items()
            ],
            exclude_newer=request["cutoff"] and datetime.fromisoformat(request["cutoff"]),
            timestamp_policy="allow-missing",
        )
    listed = await gateway.query(channels, subdirs, request["specs"], recursive=False)
    records = sorted((record for source in listed for record in source), key=lambda record: record.version)
    if request["action"] == "install":
        records = [record for record in records if (record.sha256 or b"").hex() in request["hashes"]]
        if len(records) == len(request["hashes"]):
            await rattler.install(
                records,
                request["prefix"],
                cache_dir=cache / "packages",
                platform=rattler.Subdir(request["subdir"]),
                alternative_target_prefix=request["final_prefix"],
                execute_link_scripts=False,
                show_progress=False,
                client=client,
            )
    return records


def main() -> None:
    answer: dict[str, Any]
    try:
        answer = {"records": [_describe(record) for record in asyncio.run(_serve(json.loads(sys.argv[1])))]}
    except FAULTS as error:
        mistaken = isinstance(error, exceptions.SolverError | exceptions.InvalidMatchSpecError)
        answer = {"unsolvable" if mistaken else "error": str(error).strip()}
    sys.stdout.write(json.dumps(answer))
    sys.stdout.flush()
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()

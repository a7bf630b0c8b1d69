"""Drives py-rattler. It runs as its own process, because its threads cannot be interrupted in ours.

usage: python -m repro_matrix.packages.conda_tool REQUEST_JSON
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import rattler
from rattler import exceptions
from rattler.package_streaming import download_to_path

from repro_matrix.packages.conda_case import ignores_case, without_capitals
from repro_matrix.system.files import write_whole

Records = list[rattler.RepoDataRecord]
ANY_DRIVER = "99"
"""A CUDA version that every build accepts. A lock must not depend on the machine that made it."""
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


async def _solve(request: dict[str, Any], solve: Callable[..., Awaitable[Records]]) -> Records:
    """A GPU driver is assumed only if nothing works without one, or every pin would get its CUDA build."""
    processor = {"linux-64": "x86_64", "linux-aarch64": "aarch64"}[request["subdir"]]
    system = [
        _virtual("__glibc", request["glibc"]),
        _virtual("__linux", "5.4"),
        _virtual("__unix", "0"),
        _virtual("__archspec", "1", processor),
    ]
    try:
        return await solve(virtual_packages=system)
    except exceptions.SolverError:
        return await solve(virtual_packages=[*system, _virtual("__cuda", ANY_DRIVER)])


def _virtual(name: str, version: str, build: str = "0") -> rattler.GenericVirtualPackage:
    return rattler.GenericVirtualPackage(
        rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
    )


async def _unlisted(client: rattler.Client, stems: list[str], sha256: str, folder: Path) -> Records:
    """A build that is marked broken leaves the listing, but stays at its address. Empty if it is gone."""
    for url in (stem + suffix for stem in stems for suffix in (".conda", ".tar.bz2")):
        path = folder / url.rpartition("/")[2]
        try:
            await download_to_path(client, url, path)
        except RuntimeError as error:
            if "404" in str(error):
                continue
            raise OSError(str(error)) from error
        record = await rattler.RepoDataRecord.from_package_archive(path)
        if (record.sha256 or b"").hex() == sha256:
            return [record]
    return []


def _keep_records(folder: Path, records: Records) -> None:
    """Keep them by hash, since reading the channel's listing takes longer than installing a Python."""
    folder.mkdir(parents=True, exist_ok=True)
    for record in records:
        fields = json.loads(record.to_json())
        del fields["url"], fields["channel"]  # they may hold a token
        write_whole(folder / fields["sha256"], json.dumps(fields).encode())


def _kept_records(folder: Path, files: dict[str, str], channel: rattler.Channel) -> Records:
    """Those that were kept of these files, which are names without a suffix, by hash."""
    records = []
    for sha256, stem in files.items():
        with suppress(*FAULTS, ValueError):
            fields = json.loads((path := folder / sha256).read_bytes())
            if fields["fn"] not in (f"{stem}.conda", f"{stem}.tar.bz2"):
                continue
            url = f"{channel.base_url}{fields['subdir']}/{fields['fn']}"
            package = rattler.PackageRecord.from_index_json(
                path, fields["size"], fields["sha256"], fields.get("md5")
            )
            records.append(rattler.RepoDataRecord(package, fields["fn"], url, channel.base_url))
    return records


async def _serve(request: dict[str, Any]) -> Records:
    cache, subdirs = Path(request["cache"]), [rattler.Subdir(request["subdir"]), rattler.Subdir("noarch")]
    # The channel is not an argument, because it may hold a token.
    channel = rattler.Channel(os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge")
    client = rattler.Client.default_client()
    gateway = rattler.Gateway(cache_dir=cache / "repodata", client=client)
    if request["action"] == "solve":
        solve = partial(
            rattler.solve,
            [channel],
            request["specs"],
            gateway=gateway,
            platforms=subdirs,
            exclude_newer=request["cutoff"] and datetime.fromisoformat(request["cutoff"]),
            timestamp_policy="allow-missing",
        )
        return await _solve(request, solve)

    async def listed() -> Records:
        found = await gateway.query([channel], subdirs, request["specs"], recursive=False)
        return sorted((record for source in found for record in source), key=lambda record: record.version)

    if request["action"] == "list":
        return await listed()
    files, kept = request["files"], cache / "repodata" / "records" / request["subdir"]
    records = _kept_records(kept, files, channel)
    if len(records) < len(files):
        by_hash = {(record.sha256 or b"").hex(): record for record in await listed()}
        records = [record for sha256, record in by_hash.items() if sha256 in files]
        _keep_records(kept, records)
        for sha256 in files.keys() - by_hash.keys():
            stems = [f"{channel.base_url}{subdir}/{files[sha256]}" for subdir in subdirs]
            records += await _unlisted(client, stems, sha256, Path(request["downloads"]))
    if len(records) == len(files):
        if ignores_case(downloads := Path(request["downloads"])):
            records = [
                await without_capitals(record, client, downloads)
                if record.name.normalized == "ncurses"
                else record
                for record in records
            ]
        is_at_hand = all((cache / "packages" / stem).is_dir() for stem in files.values())
        await rattler.install(
            records,
            request["prefix"],
            cache_dir=(cache if request["keep"] or is_at_hand else downloads) / "packages",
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

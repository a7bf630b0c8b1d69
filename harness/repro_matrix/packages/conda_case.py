"""Installs Linux's ncurses on a disk that ignores case, as a Mac's does. Every Python needs that package.

It describes terminals whose names differ only in case, and links one to the other. On such a disk the link
leads to itself. So the terminals with a capital in their names are left out, which no usual one has.
"""

import io
import json
import tarfile
from pathlib import Path

import rattler
from rattler.package_streaming import PackageArchive, download_to_path

TERMINALS = "share/terminfo/"
PATHS = "info/paths.json"


def ignores_case(folder: Path) -> bool:
    (folder / "case").touch()
    return (folder / "CASE").exists()


async def _entries(archive: PackageArchive) -> list[tuple[tarfile.TarInfo, bytes]]:
    found = []
    for section in ("info", "pkg"):
        async for entry in archive.stream(section):
            member, content = tarfile.TarInfo(entry.name), await entry.read() if entry.is_file else b""
            member.size, member.mode = len(content), 0o755 if entry.name.startswith("bin/") else 0o644
            if entry.is_link:
                member.type = tarfile.SYMTYPE if entry.is_symlink else tarfile.LNKTYPE
                member.linkname = entry.link_target or ""
            if entry.is_file or entry.is_link:
                found.append((member, content))
    return found


def _has_capital(member: tarfile.TarInfo) -> bool:
    return member.name.startswith(TERMINALS) and not (member.name + member.linkname).islower()


async def without_capitals(
    record: rattler.RepoDataRecord, client: rattler.Client, folder: Path
) -> rattler.RepoDataRecord:
    """The record of a copy of the package, which is made in `folder`."""
    original, copy = (
        folder / record.file_name,
        folder / "copy" / f"ncurses-{record.version}-{record.build}.tar.bz2",
    )
    await download_to_path(client, record.url, original)
    if (await rattler.RepoDataRecord.from_package_archive(original)).sha256 != record.sha256:
        raise OSError(f"{record.file_name} does not match its hash")
    entries = await _entries(await PackageArchive.from_path(original))
    kept = {member.name: (member, content) for member, content in entries if not _has_capital(member)}
    listing = json.loads(kept[PATHS][1])
    listing["paths"] = [path for path in listing["paths"] if path["_path"] in kept]
    kept[PATHS] = (kept[PATHS][0], json.dumps(listing).encode())
    copy.parent.mkdir()
    with tarfile.open(copy, "w:bz2", compresslevel=1) as archive:
        for member, content in kept.values():
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return await rattler.RepoDataRecord.from_package_archive(copy)

"""Installs conda.txt at /opt/python, and downloads sources.txt. Each file is chosen by its hash."""

import asyncio
import hashlib
import itertools
import os
import sys
from pathlib import Path

import pypi_simple
import rattler
from rattler.package_streaming import download_to_path


def rows(name):
    return [line.split() for line in Path("/build", name).read_text().splitlines()]


def download(name, version, sha256):
    default = os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    for address in [*os.environ.get("PIP_EXTRA_INDEX_URL", "").split(), default]:
        index = pypi_simple.PyPISimple(address)
        try:
            files = index.get_project_page(name, timeout=120).packages
        except pypi_simple.NoSuchProjectError:
            continue
        for file in files:
            listed = file.digests.get("sha256")
            if listed == sha256 or (not listed and file.version == version):
                path = Path("/build/sources", name, Path(file.filename).name)
                index.download_package(file, path, verify=False, timeout=120)
                if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
                    return
                path.unlink()
    sys.exit(f"no index has {name} {version} with the locked hash. Set PIP_EXTRA_INDEX_URL.")


async def unlisted(client, subdirs, name, version, build, sha256):
    """A build that is marked broken leaves the listing, but stays at its address."""
    channel = rattler.Channel(os.environ["CONDA_CHANNEL"]).base_url
    for subdir, suffix in itertools.product(subdirs, (".conda", ".tar.bz2")):
        path = Path("/tmp", f"{name}-{version}-{build}{suffix}")
        try:
            await download_to_path(client, f"{channel}{subdir}/{path.name}", path)
        except RuntimeError as error:
            if "404" in str(error):
                continue
            raise
        if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return await rattler.RepoDataRecord.from_package_archive(path)
    sys.exit(f"the channel has no file with the locked hash for {name}")


async def install(subdir, wanted):
    client = rattler.Client.default_client()
    specs = [f"{name} =={version} {build}" for name, version, build, _ in wanted]
    subdirs = [subdir, rattler.Subdir("noarch")]
    gateway = rattler.Gateway(client=client)
    listed = await gateway.query([os.environ["CONDA_CHANNEL"]], subdirs, specs, recursive=False)
    found = {(record.sha256 or b"").hex(): record for records in listed for record in records}
    records = [found.get(row[3]) or await unlisted(client, subdirs, *row) for row in wanted]
    options = {"execute_link_scripts": False, "show_progress": False}
    await rattler.install(records, "/opt/python", platform=subdir, client=client, **options)


for row in rows("sources.txt"):
    download(*row)
asyncio.run(install(rattler.Subdir(sys.argv[1]), rows("conda.txt")))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down

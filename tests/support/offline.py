"""Real locking and installing with no network: a conda channel whose one Python is the one that runs this."""

import hashlib
import io
import json
import platform
import sys
import tarfile
from pathlib import Path

from repro_matrix.packages.conda import SUBDIRS
from repro_matrix.system.machine import host_platform


def _python_package(record):
    """A virtual environment of this Python."""
    program = Path(sys.executable).resolve()
    hook = f"lib/python3.{sys.version_info.minor}/site-packages/user-site.pth"
    files = {
        # A project is installed as a user's package, which a virtual environment would not see.
        hook: "import site; site.addsitedir(site.getusersitepackages())\n",
        "pyvenv.cfg": f"home = {program.parent}\ninclude-system-site-packages = false\n",
        "bin/python": None,
        "info/index.json": json.dumps(record),
        "info/files": f"pyvenv.cfg\nbin/python\n{hook}\n",
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:bz2") as archive:
        for name, text in files.items():
            data = program.read_bytes() if text is None else text.encode()
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def offline_variables(folder, index):
    """Write the channel, and return the variables that make it and `index` the only sources."""
    subdir, version = SUBDIRS[host_platform()], platform.python_version()
    build = f"0_cp3{sys.version_info.minor}"
    record = {"name": "python", "version": version, "build": build, "build_number": 0, "depends": []}
    package, name = _python_package(record | {"subdir": subdir}), f"python-{version}-{build}.tar.bz2"
    record |= {"sha256": hashlib.sha256(package).hexdigest(), "size": len(package), "subdir": subdir}
    for each, packages in ((subdir, {name: record}), ("noarch", {})):
        (folder / each).mkdir(parents=True)
        (folder / each / "repodata.json").write_text(json.dumps({"packages": packages}))
    (folder / subdir / name).write_bytes(package)
    for seed in ("pip", "setuptools"):
        index.add(seed, "1.0", "2020-01-01")
    return {"REPRO_CONDA_CHANNEL": folder.as_uri(), "UV_DEFAULT_INDEX": index.url}

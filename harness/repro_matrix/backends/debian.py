"""Debian's essential packages, of which a base is made where no registry answers.

The host's apt downloads and verifies them, and dpkg then installs them inside a container.
Unlike debootstrap, that needs no root and nothing installed beforehand.
"""

import os
import shutil
import tarfile
from pathlib import Path

from repro_matrix.backends.layout import SUITE
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.processes import run_process

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
MERGED = ("bin", "sbin", "lib", "lib64")
LEFT_OUT = tuple(f"usr/share/{name}/" for name in ("doc", "info", "locale"))
ACCOUNTS = {f"usr/share/base-passwd/{name}.master": f"etc/{name}" for name in ("passwd", "group")}
"""base-passwd writes these files only if they are absent, and Podman would make them first, without root."""


def debian_mirror(monitor: Monitor) -> str:
    """REPRO_DEBIAN_MIRROR, or the one that this machine's own apt uses."""
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    sources = run_process(listing, monitor).stdout.split()
    own = [uri for uri in sources if uri.startswith("http") and uri.rstrip("/").endswith("/debian")]
    mirror = os.environ.get("REPRO_DEBIAN_MIRROR") or next(iter(own), None)
    if not (mirror and KEYRING.exists() and shutil.which("apt-get")):
        raise BrokenError(
            "there is no base image, and this machine cannot make one: that needs apt, the package "
            "debian-archive-keyring, and a Debian mirror in apt's sources or in REPRO_DEBIAN_MIRROR. "
            f"Provide those, or pull or `docker load` debian:{SUITE}-slim."
        )
    return mirror


def private_apt(mirror: str, suite: str, architecture: str, scratch: Path, monitor: Monitor) -> list[str]:
    """An apt-get command that knows this suite's packages, and keeps all its state in `scratch`."""
    for folder in ("lists/partial", "archives/partial", "none"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "status").touch()
    (scratch / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
    # The host's proxy settings stay in force; its hooks, pins and state do not.
    cleared = (
        "APT::Update",
        "DPkg",
        "APT::Architectures",
        "APT::Default-Release",
        "Acquire::IndexTargets::deb::DEP-11",
    )
    settings = {
        "Dir::Etc::sourcelist": scratch / "sources.list",
        "Dir::Etc::sourceparts": scratch / "none",
        "Dir::Etc::preferences": scratch / "status",
        "Dir::Etc::preferencesparts": scratch / "none",
        "Dir::State": scratch,
        "Dir::State::lists": scratch / "lists",
        "Dir::State::status": scratch / "status",
        "Dir::Cache": scratch,
        "APT::Architecture": architecture,
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",
        "APT::Update::Error-Mode": "any",
        "Acquire::Retries": "3",
        "Debug::NoLocking": "true",
    }
    lines = [f"#clear {key};" for key in cleared] + [f'{key} "{value}";' for key, value in settings.items()]
    (scratch / "apt.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")
    apt = ["apt-get", "-qy", "-c", str(scratch / "apt.conf")]
    run_process([*apt, "update"], monitor).require("read Debian's package list")
    return apt


def download_essential(
    mirror: str, architecture: str, scratch: Path, monitor: Monitor, *extra: str
) -> list[Path]:
    apt = private_apt(mirror, SUITE, architecture, scratch, monitor)
    wanted = ["?essential", "apt", "mawk", "usr-is-merged", *extra]
    run_process([*apt, "--download-only", "install", *wanted], monitor).require("download Debian's packages")
    return sorted((scratch / "archives").glob("*.deb"))


def _merged(name: str) -> str:
    name = os.path.normpath(name)
    return f"usr/{name}" if name.split("/")[0] in MERGED else name


def unpack_essential(debs: list[Path], scratch: Path, monitor: Monitor) -> Path:
    """One tar of every package's files, with /bin and the like as links into /usr."""
    seen = {"."}
    with tarfile.open(scratch / "root.tar", "w") as root:
        for deb in debs:
            command = ["sh", "-c", 'dpkg-deb --fsys-tarfile "$1" > data.tar', "sh", str(deb)]
            run_process(command, monitor, cwd=str(scratch)).require(f"unpack {deb.name}")
            with tarfile.open(scratch / "data.tar") as data:
                for entry in data:
                    content = data.extractfile(entry) if entry.isreg() else None
                    entry.name = _merged(entry.name)
                    entry.linkname = _merged(entry.linkname) if entry.islnk() else entry.linkname
                    if entry.name not in seen and not entry.name.startswith(LEFT_OUT):
                        seen.add(entry.name)
                        root.addfile(entry, content)
                    if content and entry.name in ACCOUNTS:
                        content.seek(0)
                        entry.name = ACCOUNTS[entry.name]
                        root.addfile(entry, content)
        for name in (name for name in MERGED if f"usr/{name}" in seen):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            root.addfile(link)
    return scratch / "root.tar"

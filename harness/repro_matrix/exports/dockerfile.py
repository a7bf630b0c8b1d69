"""One cell as a Dockerfile that carries our agent, and needs no build context unless its project is large."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from repro_matrix.backends.job import Assignment
from repro_matrix.backends.layout import COMPILER, DEFAULT_BASE, FOLDER, PREFIX, ROOT, USER
from repro_matrix.devices.setup import DeviceSetup, without_gpus
from repro_matrix.errors import ConfigError
from repro_matrix.exports.carried import SCRIPT, Carried, carried_for
from repro_matrix.exports.checks import checks_of, runnable_files
from repro_matrix.exports.embedding import instructions, writing
from repro_matrix.exports.target import signed
from repro_matrix.packages.conda import SUBDIRS
from repro_matrix.packages.interpreter import tools_date
from repro_matrix.packages.lockfile import TOOLING, Lock, Package
from repro_matrix.packages.sources import FIRST_BUILD_BACKEND
from repro_matrix.results.run_result import timestamp
from repro_matrix.spec.cell import Cell
from repro_matrix.system.machine import Platform

PARTS = FOLDER / "export"
SIGNATURE = "# Written by `repro export dockerfile`"
TOOLS = ("py-rattler", "pypi-simple", "uv")
ARCHIVE = "/tmp/carried.tar.xz"
MAX_EMBEDDED_BYTES = 2**20
MAX_EMBEDDED_FILES = 500
APT_INSTALL = """\
printf '%s\\n' "$CA_CERT" > /tmp/ca.pem \\
 && apt="apt-get -qy -o Acquire::Retries=3 ${CA_CERT:+-o Acquire::https::CaInfo=/tmp/ca.pem}" \\
 && $apt update -o APT::Update::Error-Mode=any \\
 && DEBIAN_FRONTEND=noninteractive $apt install --no-install-recommends"""


@dataclass(frozen=True)
class Standalone:
    cell: str
    text: str
    caveats: Sequence[str]
    """What it cannot carry."""
    archive: bytes = b""
    """A file that must lie beside it, if it has no room for that."""


is_dockerfile = signed(SIGNATURE)


def _apt(packages: Sequence[str]) -> str:
    cleanup = "apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/ca.pem"
    return f"ARG CA_CERT\nRUN {APT_INSTALL} {shlex.join(packages)} \\\n && {cleanup}" if packages else ""


def _listing(path: str, lines: Sequence[str]) -> Iterator[str]:
    return writing(path, "".join(f"{line}\n" for line in lines).encode())


def hashed(packages: Mapping[str, Package]) -> list[str]:
    """As the entries of a requirements file."""
    return [
        " \\\n    ".join([f"{name}=={package.version}", *(f"--hash=sha256:{h}" for h in package.sha256)])
        for name, package in packages.items()
    ]


def _built(lock: Lock) -> dict[str, Package]:
    return {
        name: p for name, p in {**(lock.tooling or {}), **lock.packages}.items() if p.via in ("source", "pip")
    }


def _fetch_files(lock: Lock) -> Iterator[str]:
    yield from writing("/build/fetch.py", (PARTS / "fetch.py").read_bytes())
    yield from _listing(
        "/build/conda.txt", [f"{n} {p.version} {p.build} {p.sha256}" for n, p in lock.conda.items()]
    )
    yield from _listing(
        "/build/sources.txt", [f"{n} {p.version} {p.sha256[0]}" for n, p in _built(lock).items()]
    )


def _tools_date(lock: Lock) -> str:
    return timestamp(max(tools_date(lock.minor, datetime.fromisoformat(lock.as_of)), FIRST_BUILD_BACKEND))


def _install_files(lock: Lock, carried: Carried | None) -> Iterator[str]:
    """The steps of packages/install.py."""
    numpy = f"numpy=={lock.packages['numpy'].version}" if "numpy" in lock.packages else "numpy"
    date = _tools_date(lock)
    steps = (PARTS / "install.sh").read_text(encoding="utf-8").splitlines()
    groups: Mapping[str, tuple[Mapping[str, Package], str]] = {
        "wheels.txt": (lock.packages, f"--prefix {PREFIX}"),
        "pytest.txt": (lock.tooling or {}, f"--target {PREFIX}/{TOOLING}"),
    }
    for file, (packages, into) in groups.items():
        if wheels := hashed({name: package for name, package in packages.items() if not package.via}):
            yield from _listing(f"/build/{file}", wheels)
            steps.append(f"wheels {file} {into}")
        for name, package in packages.items():
            if package.via and not package.is_addressed:
                installer = "./uv pip" if package.via == "source" else "python -m pip"
                steps.append(f"build {name} {date} {numpy}")
                steps.append(
                    f"{installer} install --no-deps {into} --no-index --find-links sources/{name} {name}"
                )
    if carried:
        steps.append(f"python carried/{SCRIPT}")
    site = f"{PREFIX}/lib/python3.{lock.minor}/site-packages"
    steps.append(f"python -m compileall -qq -j0 {site} {PREFIX}/{TOOLING} || true")
    yield from _listing("/build/install.sh", steps)


def _too_large(files: Mapping[str, bytes | Path], work: Sequence[Assignment]) -> list[str]:
    """Name the cases' files that do not fit. Checks, and then other code, get the room first."""
    own = {each.case.root / name for each in work for name in each.case.files}
    checks = {each.case.folder / name for each in work for group in checks_of(each) for name in group}
    ranked = []
    for name, source in files.items():
        if not name.isprintable():
            raise ConfigError(f"{str(source)!r}: a Dockerfile cannot hold this name. Rename the file.")
        if isinstance(source, Path) and source in own:
            ranked.append((source not in checks, source.suffix != ".py", source.stat().st_size, name, source))
    left_out, room, count = [], MAX_EMBEDDED_BYTES, 0
    for is_optional, _, size, name, source in sorted(ranked):
        if size <= room and count < MAX_EMBEDDED_FILES:
            room, count = room - size, count + 1
        elif is_optional:
            left_out.append(name)
        else:
            limit = f"{MAX_EMBEDDED_FILES} files and {MAX_EMBEDDED_BYTES >> 20} MiB"
            raise ConfigError(f"{source}: a Dockerfile holds only {limit}. Choose fewer checks with --case.")
    return sorted(left_out)


def _setup(cell: Cell, lock: Lock) -> DeviceSetup:
    """A GPU cell gets whichever GPUs `docker run` is given."""
    setup = without_gpus(cell.device, lock.versions(cell.environment))
    if cell.device.kind == "cpu" or not cell.device.count:
        return setup
    about = {name: value for name, value in setup.env.items() if name.startswith("REPRO_")}
    return replace(setup, env=about, guarded={}, after_import={})


def _caveats(cell: Cell, left_out: Sequence[str]) -> Iterator[str]:
    environment = cell.environment
    if cell.device.emulated:
        yield f"It cannot carry the emulated GPU: run it where there are real ones ({cell.device.count})."
    for name in environment.data:
        yield f"It cannot carry the data '{name}': mount that with -v FOLDER:/data/{name}:ro."
    if environment.index:
        yield "It does not name the environment's extra index: pass that as PIP_EXTRA_INDEX_URL."
    if paths := ", ".join(f"/{ROOT}/{name}" for name in left_out):
        yield f"It has no room for these files, so mount each with -v: {paths}"


def _run_flags(cell: Cell) -> str:
    limits, device = cell.environment.limits, cell.device
    flags = ["--init", f"--memory {limits.memory >> 20}m", f"--shm-size {max(1, limits.shm >> 20)}m"]
    flags += [f"--cpus {limits.cpus:g}"] if limits.cpus else []
    flags += [] if cell.environment.network else ["--network none"]
    if device.kind != "cpu" and device.count:
        amd = "--device /dev/kfd --device /dev/dri --group-add $(stat -c %g /dev/kfd)"
        flags.append(f"--gpus {device.count}" if device.kind == "cuda" else amd)
    return "".join(f"{flag} " for flag in flags)


def _check_files(files: Mapping[str, bytes | Path], left_out: Sequence[str]) -> Iterator[str]:
    for name in sorted(files.keys() - left_out):
        path, source = f"/{ROOT}/{name}", files[name]
        if isinstance(source, Path):
            yield from writing(path, source.read_bytes(), executable=bool(source.stat().st_mode & 0o100))
        else:
            yield from writing(path, source)
    yield f"chown -R {USER}:{USER} /{ROOT}"


def _bringing(archive: bytes, beside: str | None) -> str:
    """The instructions that put the archive in the first stage."""
    if len(archive) <= MAX_EMBEDDED_BYTES:
        return instructions(writing(ARCHIVE, archive)) if archive else ""
    if not beside:
        raise ConfigError(
            f"its project and sources are over {MAX_EMBEDDED_BYTES >> 20} MiB when compressed, so they go "
            "in a file beside the Dockerfile. Name the Dockerfile with -o."
        )
    return f"COPY {beside} {ARCHIVE}"


def standalone(
    cell: Cell,
    lock: Lock,
    platform: Platform,
    work: Sequence[Assignment],
    archives: Mapping[str, Path],
    beside: str | None,
) -> Standalone:
    """`archives` has the packages from addresses. `beside` is the name for a second file, if it needs one."""
    environment, setup = cell.environment, _setup(cell, lock)
    files = runnable_files(work, environment, setup)
    carried = carried_for(environment, lock, archives, files, _tools_date(lock))
    archive = carried.archive() if carried else b""
    is_large = len(archive) > MAX_EMBEDDED_BYTES
    files = {
        name: file for name, file in files.items() if not (carried and f"{ROOT}/{name}" in carried.files)
    }
    left_out = _too_large(files, work)
    caveats = list(_caveats(cell, left_out))
    caveats += [f"It needs {beside} beside it, so send both files."] if is_large else []
    about = f"It is {cell.id}, on {platform} only. It exits 1 if any check fails, expected or not."
    comments = [
        line for text in (about, *caveats) for line in textwrap.wrap(text, 108, break_on_hyphens=False)
    ]
    fields = {
        "header": "\n# ".join([f"{SIGNATURE}.", *comments]),
        "run_flags": _run_flags(cell),
        "base": environment.base or DEFAULT_BASE,
        "tools_base": DEFAULT_BASE if environment.base else "${BASE}",
        "apt_install": APT_INSTALL,
        "tools": " ".join(f"{name}=={version(name)}" for name in TOOLS),
        "lock_files": instructions([*_fetch_files(lock), *_install_files(lock, carried)]),
        "carried": _bringing(archive, beside),
        "unpack": f" && python3 -m tarfile --extract {ARCHIVE} /build/carried \\" if carried else "",
        "project_files": f"COPY --from=packages /build/{ROOT} /{ROOT}" if carried else "",
        "context": "-f Dockerfile ." if is_large else "- < Dockerfile",
        "subdir": SUBDIRS[platform],
        "system_apt": _apt(environment.apt),
        "compiler": _apt(COMPILER if _built(lock) or (carried and carried.needs_compiler) else ()),
        "case_files": instructions(_check_files(files, left_out)),
    }
    template = (PARTS / "Dockerfile.template").read_text(encoding="utf-8")
    text = re.sub(r"@(\w+)@(\n?)", lambda slot: fields[slot[1]] and fields[slot[1]] + slot[2], template)
    return Standalone(cell.id, text, caveats, archive if is_large else b"")

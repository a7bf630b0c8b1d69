"""Installs a lock's wheels into a prefix, exactly and with their hashes checked."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from repro_matrix.errors import BrokenError
from repro_matrix.packages.index import File, Index
from repro_matrix.packages.locked_sources import locked_wheel
from repro_matrix.packages.lockfile import TOOLING, Lock, Package
from repro_matrix.packages.small.choice import SmallLock
from repro_matrix.packages.small.placeholders import install_placeholders
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.uv import Uv
from repro_matrix.store.store import require_room
from repro_matrix.store.upkeep import budget_of

GROWTH = 4
"""A wheel unpacks to about twice its size, in uv's cache and again in the environment."""
AMPLE_ROOM = 20 * 2**30
"""With this much free, the indexes are not asked for sizes."""
CACHE_BUDGET = 12 * 2**30
DISCARD = 'rm -rf "$0.old"; mv "$0" "$0.old" && rm -rf "$0.old"'


# Measuring takes a second, so only if one of uv's folders has gained an entry since the last time.
MEASURE = (
    'test -e "$0.measured" && test -z "$(find "$0" -maxdepth 1 -name "*-v*" -newer "$0.measured")"'
    ' || { touch "$0.measured"; du -sk "$0"; }'
)


def _trim_probe_cache(uv: Uv) -> None:
    """Empty it if it is over its budget. `uv cache clean` would let an install start meanwhile."""
    kibibytes = uv.shell("sh", "-c", MEASURE, uv.cache).stdout.partition("\t")[0]
    if int(kibibytes or 0) * 1024 > min(CACHE_BUDGET, budget_of(uv.source.store) // 2):
        uv.shell("flock", "--exclusive", f"{uv.cache}.lock", "sh", "-c", DISCARD, uv.cache)


def _site(prefix: str, lock: Lock) -> str:
    return f"{prefix}/lib/python3.{lock.minor}/site-packages"


def importable(prefix: str, lock: Lock) -> list[str]:
    """The folders that wheels are imported from."""
    return [_site(prefix, lock), *([f"{prefix}/{TOOLING}"] if lock.tooling else [])]


def install(
    uv: Uv, lock: Lock, prefix: str, *, files: Literal["copy", "hardlink", "symlink"] = "copy"
) -> None:
    """Install the wheels at `prefix`. Linked files lead into uv's cache, so nothing may write to them."""
    if not uv.source.lasting:
        _trim_probe_cache(uv)
    _require_room_for(uv, lock)
    numpy = f"numpy=={lock.packages['numpy'].version}" if "numpy" in lock.packages else "numpy"
    when = datetime.fromisoformat(lock.as_of)
    by_pip = any(package.via == "pip" for package in lock.packages.values())
    uv.env["UV_LINK_MODE"] = "copy" if by_pip else files  # an old pip overwrites a file through its link
    uv.shell("mkdir", "-p", _site(prefix, lock)).require("make the prefix")
    with Sources(uv.source, uv.environment, lock.conda, when) as sources:
        _install(uv, sources, lock.packages, ("--prefix", prefix), lock, numpy)
        _install(uv, sources, lock.tooling or {}, ("--target", f"{prefix}/{TOOLING}"), lock, numpy)
    if isinstance(lock, SmallLock):
        install_placeholders(uv, lock, _site(prefix, lock))


def _install_wheels(uv: Uv, packages: Mapping[str, Package], into: tuple[str, str]) -> None:
    if wheels := [
        f"{name}=={package.version} " + " ".join(f"--hash=sha256:{digest}" for digest in package.sha256)
        for name, package in packages.items()
        if not package.via
    ]:
        uv.builder.put({"locked.txt": "\n".join(wheels).encode()})
        flags = ("--no-deps", *into, "--require-hashes", "--only-binary", ":all:")
        uv.run("pip", "install", *flags, "-r", "locked.txt").require("install the locked wheels")


def _pip_alone(uv: Uv, lock: Lock) -> str:
    """A folder with the locked pip and nothing else. Beside other packages, it would run their code."""
    folder = uv.path("pip-alone")
    _install_wheels(
        uv, {name: each for name, each in lock.packages.items() if name == "pip"}, ("--target", folder)
    )
    return folder


def _require_room_for(uv: Uv, lock: Lock) -> None:
    """Refuse a build whose packages cannot fit, by the sizes that the indexes list."""
    if uv.room < AMPLE_ROOM:
        listed = {name: package for name, package in lock.packages.items() if not package.is_addressed}
        uv.index.list_ahead(listed)
        download = 0
        for name, package in listed.items():
            files = uv.index.files(name, package.version)
            sizes = [file.size or 0 for file in files if file.digests.get("sha256") in package.sha256]
            download += min(sizes, default=0)
        require_room(uv.room, "where packages are installed", download * GROWTH)


def _install(
    uv: Uv, sources: Sources, packages: Mapping[str, Package], into: tuple[str, str], lock: Lock, numpy: str
) -> None:
    command = ("pip", "install", "--no-deps", *into)
    _install_wheels(uv, packages, into)
    for name, package in packages.items():
        if package.is_addressed:
            wheel = locked_wheel(name, uv.environment, lock, uv.source)
            uv.builder.put({f"addressed/{name}/{wheel.name}": wheel})
            found = ("--no-index", "--no-cache", "--link-mode", "copy", "--find-links", f"addressed/{name}")
            uv.run(*command, *found, f"{name}=={package.version}").require(
                f"install {name} {package.version}"
            )
        elif package.via:
            folder = sources.wheel_folder(uv, _locked_file(uv.index, name, package), numpy, package.sha256[0])
            wanted = ("--no-index", "--find-links", folder, name)
            if package.via == "source":
                done = uv.run(*command, *wanted)
            else:
                done = uv.shell(uv.python, "-m", *command, *wanted, env={"PYTHONPATH": _pip_alone(uv, lock)})
            done.require(f"install {name} {package.version}")


def _locked_file(index: Index, name: str, package: Package) -> File:
    files = index.files(name, package.version)
    hashed = [file for file in files if file.digests.get("sha256") == package.sha256[0]]
    unhashed = [file for file in files if "sha256" not in file.digests]
    for file in hashed or sorted(unhashed, key=lambda file: file.package_type != "sdist"):
        return file
    raise BrokenError(
        f"the index has no file of {name} {package.version} with the locked hash. Run `repro lock --upgrade`."
    )

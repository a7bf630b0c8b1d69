"""Installs a lock's wheels into a prefix, exactly and with their hashes checked."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from repro_matrix.errors import BrokenError
from repro_matrix.packages.index import File, Index
from repro_matrix.packages.lockfile import TOOLING, Lock, Package
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.uv import Uv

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
    if int(kibibytes or 0) * 1024 > CACHE_BUDGET:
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
    site = _site(prefix, lock)
    numpy = f"numpy=={lock.packages['numpy'].version}" if "numpy" in lock.packages else "numpy"
    when = datetime.fromisoformat(lock.as_of)
    by_pip = any(package.via == "pip" for package in lock.packages.values())
    uv.env["UV_LINK_MODE"] = "copy" if by_pip else files  # an old pip overwrites a file through its link
    uv.shell("mkdir", "-p", site).require("make the prefix")
    with Sources(uv.source, uv.environment, lock.conda, when) as sources:
        _install(uv, sources, lock.packages, ("--prefix", prefix), site, numpy)
        _install(uv, sources, lock.tooling or {}, ("--target", f"{prefix}/{TOOLING}"), site, numpy)


def compile_bytecode(uv: Uv, lock: Lock, prefix: str) -> None:
    """Checks cannot write it, and TensorFlow imports three times slower without it."""
    # uv's own compiling fails on 3.6. The status is ignored: many packages ship a file that does not compile.
    uv.shell(uv.python, "-m", "compileall", "-qq", "-j0", *importable(prefix, lock))


def _install(
    uv: Uv, sources: Sources, packages: Mapping[str, Package], into: tuple[str, str], site: str, numpy: str
) -> None:
    command = ("pip", "install", "--no-deps", *into)
    if wheels := [
        f"{name}=={package.version} " + " ".join(f"--hash=sha256:{digest}" for digest in package.sha256)
        for name, package in packages.items()
        if not package.via
    ]:
        uv.builder.put({"locked.txt": "\n".join(wheels).encode()})
        flags = ("--require-hashes", "--only-binary", ":all:")
        uv.run(*command, *flags, "-r", "locked.txt").require("install the locked wheels")
    for name, package in packages.items():
        if package.via:
            folder = sources.wheel_folder(uv, _locked_file(uv.index, name, package), numpy, package.sha256[0])
            wanted = ("--no-index", "--find-links", folder, name)
            if package.via == "source":
                done = uv.run(*command, *wanted)
            else:
                done = uv.shell(
                    uv.python, "-m", "pip", "install", "--no-deps", *into, *wanted, env={"PYTHONPATH": site}
                )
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

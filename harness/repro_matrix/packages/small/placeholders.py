"""Installs a placeholder for each package that is left out: its record, and libraries of a few kilobytes.

The loader refuses torch unless every library and function that it links against exists. So a placeholder
lies where torch looks, and has the functions that the installed wheels name. No file of torch's is changed.
"""

import base64
import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from repro_matrix.agent.facts import PLACEHOLDER
from repro_matrix.packages.small.choice import LIBRARIES, PACKAGE, SmallLock
from repro_matrix.packages.small.elf import shared_library
from repro_matrix.packages.small.functions import code_of
from repro_matrix.packages.uv import Uv
from repro_matrix.system.processes import Completed

NAME = re.compile(rf"(?:lib)?({'|'.join(LIBRARIES)})[\w.]*", re.ASCII)
"""Of a library's file or function. The group says which library."""


@dataclass(frozen=True)
class Imports:
    """What one installed library links against."""

    path: str
    needed: Sequence[str]
    searched: Sequence[str]
    functions: Sequence[str]
    versions: Sequence[tuple[str, str]]

    def folders(self) -> Iterator[str]:
        """Those that it searches, from site-packages."""
        for folder in self.searched:
            yield posixpath.normpath(folder.replace("$ORIGIN", posixpath.dirname(self.path)))


def _package_of(name: str) -> str | None:
    found = NAME.fullmatch(name)
    return LIBRARIES[found[1]] if found else None


def _folder_for(package: str, users: Sequence[Imports]) -> str:
    """Until CUDA 13 each package had a folder of its own. Now most share one."""
    searched = [folder for user in users for folder in user.folders()]
    for pattern in (rf"(nvidia/)?{package}/lib", r"nvidia/cu\d+/lib"):
        for folder in searched:
            if re.fullmatch(pattern, folder):
                return folder
    return f"nvidia/{package}/lib"


def _libraries(lock: SmallLock, name: str, imports: Sequence[Imports]) -> Iterator[tuple[str, bytes]]:
    """The files of one left-out package that something links against."""
    package = PACKAGE.sub(r"\1", name)
    runtimes = (
        each.version for other, each in lock.packages.items() if other.startswith("nvidia-cuda-runtime")
    )
    runtime, version = next(runtimes, "0"), lock.left_out[name].version
    # Each file has them all: torch 1.13 calls cuBLASLt, and leaves it to cuBLAS to load that.
    called = {function for each in imports for function in each.functions if _package_of(function) == package}
    functions = {function: code_of(function, name, version, runtime) for function in sorted(called)}
    for file in sorted({file for each in imports for file in each.needed if _package_of(file) == package}):
        versions = {wanted for each in imports for of, wanted in each.versions if of == file}
        folder = _folder_for(package, [each for each in imports if file in each.needed])
        yield f"{folder}/{file}", shared_library(file, functions, sorted(versions))


def _with_record(name: str, version: str, libraries: Mapping[str, bytes]) -> dict[str, bytes]:
    """With a record, `pip check` and `pkg_resources` find torch's requirements met."""
    folder = f"{name.replace('-', '_')}-{version}.dist-info"
    summary = "A placeholder. repro-matrix left this package out, because no real GPU is used here."
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: {summary}\n"
    files = {
        **libraries,
        f"{folder}/METADATA": metadata.encode(),
        f"{folder}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/INSTALLER": f"{PLACEHOLDER}\n".encode(),
    }
    record = ""
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    return files | {f"{folder}/RECORD": f"{record}{folder}/RECORD,,\n".encode()}


def placeholder_files(lock: SmallLock, listing: str) -> dict[str, bytes]:
    """By path in site-packages. `listing` is what `imports_tool.py` printed."""
    imports = TypeAdapter(list[Imports]).validate_json(listing)
    files: dict[str, bytes] = {}
    for name, package in lock.left_out.items():
        files |= _with_record(name, package.version, dict(_libraries(lock, name, imports)))
    return files


def _run_tool(uv: Uv, name: str, *arguments: str) -> Completed:
    uv.builder.put({name: Path(__file__).with_name(name).read_bytes()})
    return uv.shell(uv.python, "-IS", uv.path(name), *arguments)


def install_placeholders(uv: Uv, lock: SmallLock, site: str) -> None:
    if lock.trims_triton:
        _run_tool(uv, "trim_tool.py", site, PLACEHOLDER).require("make Triton smaller")
    listed = _run_tool(uv, "imports_tool.py", site, NAME.pattern)
    files = placeholder_files(lock, listed.require("read what the wheels link against").stdout)
    uv.builder.put({f"placeholders/{path}": content for path, content in files.items()})
    # A file that is there already may be a link into uv's cache, so it is replaced and not written to.
    copied = uv.shell("cp", "-r", "--remove-destination", uv.path("placeholders/."), site)
    copied.require("install the placeholders for NVIDIA's libraries")

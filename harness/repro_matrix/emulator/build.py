"""Builds the emulator on first use, with Zig's C compiler, and keeps it in the store.

Zig needs nothing installed and targets an old glibc from any host, so one build suits every image.
"""

import os
import shutil
import zipfile
from importlib.util import find_spec
from pathlib import Path

from packaging.tags import sys_tags

from repro_matrix.agent.emulation import ADAPTERS, DRIVER, STAND_IN
from repro_matrix.emulator.symbols import stub_source
from repro_matrix.errors import BrokenError
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.packages.tags import tags_of
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.processes import run_process

SOURCES = Path(__file__).with_name("csrc")
ADAPTER_SOURCES = Path(__file__).with_name("adapters")
ZIG_RELEASE = "0.15.2"
FLAGS = (
    *("-target", "x86_64-linux-gnu.2.17", "-shared", "-fPIC", "-O2", "-s"),
    *("-Wall", "-Werror", "-fvisibility=hidden", "-Wl,-Bsymbolic"),
)


def built_emulator(store: Store) -> Path:
    """A folder that holds DRIVER, STAND_IN and ADAPTERS. Its name changes with their sources."""
    stubs = "\n".join(stub_source())
    sources = {path.name: path.read_text(encoding="utf-8") for path in SOURCES.iterdir()}
    key, adapters = content_key(sources, stubs, FLAGS), _adapter_files()
    folder = store.folder("emulator") / content_key(key, adapters)
    with store.exclusive(str(folder)):
        if not folder.exists():
            with store.scratch() as scratch:
                out = shutil.copytree(_libraries(store, key, stubs), scratch / "out")
                with zipfile.ZipFile(out / ADAPTERS, "w") as archive:
                    for name, text in adapters.items():
                        archive.writestr(zipfile.ZipInfo(name), text)
                out.rename(folder)
    return folder


def _libraries(store: Store, key: str, stubs: str) -> Path:
    """Kept on their own, so that a change to an adapter needs no compiler."""
    folder = store.folder("emulator") / key
    with store.exclusive(str(folder)):
        if not folder.exists():
            with store.monitor.step("build the GPU emulator"), store.scratch() as scratch:
                (scratch / "stubs.c").write_text(stubs, encoding="ascii")
                _compile(_zig(store, scratch), scratch, store).rename(folder)
    return folder


def _adapter_files() -> dict[str, str]:
    """Their texts, by their names in the archive. Python must find the one that starts them at the top."""
    files = {
        f"repro_adapters/{path.relative_to(ADAPTER_SOURCES).as_posix()}": path.read_text(encoding="utf-8")
        for path in sorted(ADAPTER_SOURCES.rglob("*.py"))
    }
    files["sitecustomize.py"] = files.pop("repro_adapters/sitecustomize.py")
    return files


def _compile(zig: Path, scratch: Path, store: Store) -> Path:
    out = scratch / "out"
    out.mkdir()
    env = os.environ | {f"ZIG_{kind}_CACHE_DIR": str(scratch / "cache") for kind in ("GLOBAL", "LOCAL")}
    parts = [*sorted(set(SOURCES.glob("*.c")) - {SOURCES / "stand_in.c"}), scratch / "stubs.c"]
    for arguments in (
        [*parts, f"-Wl,-soname,{DRIVER}", "-o", out / DRIVER],
        [SOURCES / "stand_in.c", "-Wl,--no-as-needed", out / DRIVER, "-o", out / STAND_IN],
    ):
        command = [zig, "cc", *FLAGS, "-I", SOURCES, *arguments]
        run_process(list(map(str, command)), store.monitor, env).require("compile the GPU emulator")
    return out


def _zig(store: Store, scratch: Path) -> Path:
    """The `ziglang` package. At 400 MB it is too large to depend on, so it is fetched and thrown away."""
    installed = find_spec("ziglang")
    if installed and installed.origin:
        return Path(installed.origin).with_name("zig")
    index = Index(Indexes.expand((), "pip's settings"), store.monitor)
    supported = set(sys_tags())
    try:
        wheels = [file for file in index.files("ziglang", ZIG_RELEASE) if tags_of(file) & supported]
        if not wheels:
            raise BrokenError(f"the index has no ziglang {ZIG_RELEASE} for this machine.")
        with zipfile.ZipFile(index.download(wheels[0], scratch)[0]) as wheel:
            wheel.extractall(scratch)
    except BrokenError as error:
        advice = "To build it with no network, install the package ziglang beside repro-matrix."
        raise BrokenError(f"the GPU emulator needs a compiler, once: {error}\n{advice}") from error
    (scratch / "ziglang/zig").chmod(0o755)
    return scratch / "ziglang/zig"

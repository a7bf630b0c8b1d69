"""A one-package project, and ways to stop its run at a chosen moment."""

import contextlib
import subprocess
import threading
from pathlib import Path

DATE = "2023-03-01"


def one_package(repro, index, name, *, then="", more=""):
    index.add(name, "1.0", DATE)
    repro.matrix(e=f"packages: {{{name}: 1.0}}, {more}")
    repro.write("cases/c/repro.py", f"import {name}\n{then}")


def calls_in(index):
    """A check's lines that wait at `paused`. Its environment needs `network: true`."""
    index.files["started"] = b""
    return f"import urllib.request\nurllib.request.urlopen('http://{index.address}/files/started')\n"


@contextlib.contextmanager
def paused(repro, index, filename, *arguments):
    """A command that waits for the index to send a file, and the function that lets it go on."""
    asked, release = threading.Event(), threading.Event()
    index.on_download = lambda name: name.startswith(filename) and (asked.set(), release.wait(600))
    with repro.start(*arguments) as process:
        try:
            while not asked.wait(0.1):
                assert process.poll() is None, process.stderr.read()
            index.on_download = lambda name: None
            yield process, release.set
        finally:
            process.kill()
            release.set()


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] if str(text).encode() in path.read_bytes() else []
    return found


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)

"""Turns installed wheels into image layers. It runs in a builder, on the environment's Python: 3.6 or newer.

    pack.py survey ROOT SITE...             what is installed below ROOT, as JSON
    pack.py write ROOT PLAN CACHE SITE...   for each list of files in PLAN: a line with a size, then a tar

ROOT stands for / in the image, and its files may be symbolic links. Modules in a SITE get bytecode,
from bytecode.py and its CACHE.
"""

import csv
import hashlib
import importlib.util
import json
import os
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial

sys.path.append(os.path.dirname(__file__))  # Python's -I leaves it out
from bytecode import bytecode_of

MTIME = 1000000000
"""Of every file, so that a layer's bytes do not depend on when it was made. Bytecode must name it too."""


def modules(files, sites):
    inside = tuple(site + "/" for site in sites)
    return [name for name in files if name.endswith(".py") and name.startswith(inside)]


def distribution(folder):
    with open(folder + "/RECORD", "rb") as file:
        record = file.read()
    with open(folder + "/METADATA", encoding="utf-8", errors="replace") as file:
        head = file.read().partition("\n\n")[0].splitlines()
    rows = csv.reader(record.decode(errors="replace").splitlines())
    return {
        "folder": folder,
        "record": hashlib.sha256(record).hexdigest(),
        "requires": [line.partition(":")[2].strip() for line in head if line.startswith("Requires-Dist:")],
        "files": [os.path.normpath(os.path.join(folder, "..", row[0])) for row in rows if row],
    }


def survey(sites):
    sizes = {}
    for parent, folders, names in os.walk("opt"):
        sizes.update((parent + "/" + name, os.stat(parent + "/" + name).st_size) for name in names)
        if not (folders or names):
            sizes[parent + "/"] = 0
    for name in modules(sizes, sites):  # bytecode that a wheel brings names another time
        sizes.pop(importlib.util.cache_from_source(name), None)
    folders = [name[: -len("/RECORD")] for name in sizes if name.endswith(".dist-info/RECORD")]
    found = [distribution(folder) for folder in sorted(folders) if os.path.dirname(folder) in sites]
    sys.stdout.write(json.dumps({"sizes": sizes, "distributions": found}))


def header(name, size=0, mode=0o644):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = size, mode, MTIME
    if name.endswith("/"):
        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
    return entry.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


def padding(size):
    return bytes(-size % tarfile.BLOCKSIZE)


def bytecode(cache, name):
    """As a member of a tar. Many packages ship a file that does not compile, and that one gets none."""
    with open(name, "rb") as file:
        content = bytecode_of(cache, file.read(), MTIME)
    if not content:
        return b""
    return header(importlib.util.cache_from_source(name), len(content)) + content + padding(len(content))


def folders_of(names):
    found = set()
    for name in names:
        name = os.path.dirname(name)
        while name and name not in found:
            found.add(name)
            name = os.path.dirname(name)
    return sorted(name + "/" for name in found)


def write_layer(out, names, sources, compiled):
    folders = b"".join(
        map(header, folders_of(names + [importlib.util.cache_from_source(s) for s in sources]))
    )
    files = []
    for name in (name for name in names if not name.endswith("/")):
        facts = os.stat(name)
        files.append(
            (name, facts.st_size, header(name, facts.st_size, 0o755 if facts.st_mode & 0o100 else 0o644))
        )
    ending = []
    with suppress(BrokenProcessPool):  # a file that crashes the compiler costs speed, and not the image
        for member in compiled:
            ending.append(member)
    ending.append(bytes(2 * tarfile.BLOCKSIZE))
    total = sum(len(head) + size + len(padding(size)) for _, size, head in files)
    out.write(str(len(folders) + total + sum(map(len, ending))).encode() + b"\n" + folders)
    for name, size, head in files:
        out.write(head)
        with open(name, "rb") as file:
            for start in range(0, size, 1 << 20):
                out.write(file.read(min(1 << 20, size - start)))
            if file.tell() != size:
                sys.exit(name + " changed while it was packed")
        out.write(padding(size))
    out.writelines(ending)
    out.flush()


def write(plan, cache, sites):
    """Later layers compile while the engine takes the earlier ones."""
    with open(plan, encoding="utf-8") as file:
        layers = [(names, modules(names, sites)) for names in json.load(file)]
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool, open(1, "wb", 1 << 20) as out:
        started = [pool.map(partial(bytecode, cache), sources, chunksize=24) for _, sources in layers]
        for number, (names, sources) in enumerate(layers):
            write_layer(out, names, sources, started[number])


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    if sys.argv[1] == "survey":
        survey(sys.argv[3:])
    else:
        write(sys.argv[3], sys.argv[4], sys.argv[5:])

"""Gives modules bytecode. It runs in a builder, on the environment's Python: 3.6 or newer.

    bytecode.py all CACHE SITE...
    bytecode.py listed CACHE LIST SITE...

`all` leaves out the packages' own tests, which are half of NumPy's and SciPy's code, and are seldom imported.
LIST names files from the top of a SITE. CACHE keeps code by its source's hash, for other environments to use.
"""

import hashlib
import importlib.util
import json
import marshal
import os
import struct
import sys
import uuid
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

NOT_COMPILABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError, SystemError)
WARNED, QUIET = b"w", b"q"


def publish(path, content):
    """Whole or absent: Python fails to import from bytecode that is cut short."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = path + "." + uuid.uuid4().hex
    with open(draft, "wb") as file:
        file.write(content)
    os.replace(draft, path)


def _compiled(cache, source):
    """One byte that says whether compiling warns, and then the code."""
    kept = os.path.join(cache, hashlib.sha256(b"code" + sys.version.encode() + source).hexdigest())
    with suppress(OSError), open(kept, "rb") as file:
        digest, entry = file.read(32), file.read()
        if hashlib.sha256(entry).digest() == digest:
            return entry
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        # Python puts the module's own path into the code as it loads it.
        code = marshal.dumps(compile(source, "module", "exec", dont_inherit=True))
    entry = (WARNED if warned else QUIET) + code
    with suppress(OSError):
        publish(kept, hashlib.sha256(entry).digest() + entry)
    return entry


def bytecode_of(cache, source, changed, unless_it_warns=False):
    """The content of a .pyc file for a source that was changed at this time. None if it does not compile."""
    try:
        entry = _compiled(cache, source)
    except NOT_COMPILABLE:
        return None
    if unless_it_warns and entry.startswith(WARNED):
        return None
    flags = bytes(4) if sys.version_info[:2] != (3, 6) else b""
    stamp = struct.pack("<II", changed & 0xFFFFFFFF, len(source))
    return importlib.util.MAGIC_NUMBER + flags + stamp + entry[1:]


def give_bytecode(cache, unless_it_warns, path):
    with suppress(OSError):
        with open(path, "rb") as file:
            source, changed = file.read(), int(os.fstat(file.fileno()).st_mtime)
        content = bytecode_of(cache, source, changed, unless_it_warns)
        if content:
            publish(importlib.util.cache_from_source(path), content)


def modules_in(sites):
    """Yield each one's path, and its name from the top of its site."""
    for site in sites:
        for parent, _, names in os.walk(site):
            for path in (os.path.join(parent, name) for name in names if name.endswith(".py")):
                yield path, path[len(site) + 1 :]


def main(which, cache, *arguments):
    if which == "all":
        paths = [path for path, name in modules_in(arguments) if "/tests/" not in name]
    else:
        # A check wrote the list, so it only chooses among the files that are here.
        with open(arguments[0], encoding="utf-8") as file:
            wanted = set(json.load(file))
        paths = [path for path, name in modules_in(arguments[1:]) if name in wanted]
    # Only later probes have a list. What warns gets no bytecode there, so that every probe sees the warning.
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(partial(give_bytecode, cache, which == "listed"), paths, chunksize=32))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Gives some of a probe's modules bytecode. It runs in a builder, on the probe's Python: 3.6 or newer.

    bytecode.py CACHE LIST SITE...

LIST names files from the top of a SITE. CACHE keeps code by its source's hash, for other releases to use.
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


def publish(path, content):
    """Whole or absent: Python fails to import from bytecode that is cut short."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = path + "." + uuid.uuid4().hex
    with open(draft, "wb") as file:
        file.write(content)
    os.replace(draft, path)


def code_of(cache, path, source):
    kept = os.path.join(cache, hashlib.sha256(sys.version.encode() + source).hexdigest())
    with suppress(FileNotFoundError), open(kept, "rb") as file:
        digest, code = file.read(32), file.read()
        if hashlib.sha256(code).digest() == digest:
            return code
    # A module whose compiling warns gets none, so that a check sees the warning in every probe.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        code = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
    publish(kept, hashlib.sha256(code).digest() + code)
    return code


def give_bytecode(cache, path):
    """Python puts the module's own path into the code as it loads it."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError, Warning):
        with open(path, "rb") as file:
            source, changed = file.read(), int(os.fstat(file.fileno()).st_mtime)
        flags = bytes(4) if sys.version_info[:2] != (3, 6) else b""
        head = importlib.util.MAGIC_NUMBER + flags + struct.pack("<II", changed & 0xFFFFFFFF, len(source))
        publish(importlib.util.cache_from_source(path), head + code_of(cache, path, source))


def main(cache, listing, *sites):
    with open(listing, encoding="utf-8") as file:
        wanted = set(json.load(file))
    # A check wrote the list, so it only chooses among the files that are here.
    paths = [
        os.path.join(parent, name)
        for site in sites
        for parent, _, names in os.walk(site)
        for name in names
        if name.endswith(".py") and os.path.join(parent, name)[len(site) + 1 :] in wanted
    ]
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(partial(give_bytecode, cache), paths, chunksize=32))


if __name__ == "__main__":
    main(*sys.argv[1:])

# ruff: noqa: UP006, UP035
"""Makes an installed Triton less than half its size. It runs in a builder, on Python 3.6 or newer.

    trim_tool.py SITE INSTALLER

torch imports Triton wherever it is installed, so it must stay. What goes is its profiler's copies of CUPTI,
which only a real GPU can use, and the debugging tables that follow its compiler's code.

Files may be links into uv's cache, so each is removed before another is written in its place.
"""

import base64
import csv
import glob
import hashlib
import io
import os
import re
import struct
import sys
from typing import List

REMOVED = re.compile(r"triton/backends/nvidia/lib/cupti[\w-]*/\w[\w.]*")
STRIPPED = "triton/_C/libtriton.so"


def loaded_part(path: str) -> bytes:
    """The start of a library, up to the end of all that the loader reads."""
    with open(path, "rb") as file:
        header = file.read(64)
        if not header.startswith(b"\x7fELF\x02\x01"):
            return header + file.read()
        start, size, count = struct.unpack_from("<Q14xHH", header, 0x20)
        file.seek(start)
        segments = [struct.unpack_from("<8xQ16xQ", file.read(size)) for _ in range(count)]
        file.seek(len(header))
        rest = file.read(max(offset + length for offset, length in segments) - len(header))
    return header[:0x28] + bytes(8) + header[0x30:0x3C] + bytes(4) + rest  # it names no sections


def replace(path: str, content: bytes) -> List[str]:
    """Return its row of the record."""
    os.remove(path)
    with open(path, "wb") as file:
        file.write(content)
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return [path, "sha256=" + digest, str(len(content))]


def main(site: str, installer: str) -> None:
    os.chdir(site)
    for folder in glob.glob("triton-*.dist-info"):
        with open(folder + "/RECORD", encoding="utf-8") as file:
            rows = list(filter(None, csv.reader(file)))
        record = io.StringIO()
        for row in rows:
            if REMOVED.fullmatch(row[0]):
                os.remove(row[0])
                continue
            if row[0] == STRIPPED:
                row = replace(row[0], loaded_part(row[0]))
            elif row[0] == folder + "/INSTALLER":
                row = replace(row[0], installer.encode())
            csv.writer(record).writerow(row)
        replace(folder + "/RECORD", record.getvalue().encode())


if __name__ == "__main__":
    main(*sys.argv[1:])

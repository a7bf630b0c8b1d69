# ruff: noqa: UP006, UP035
"""Says what installed libraries link against. It runs in a builder, on Python 3.6 or newer.

    imports_tool.py SITE PATTERN

It prints JSON: an entry for each library below SITE that needs a file, or a function, whose name PATTERN
matches at its start. The libraries are read, and never loaded.
"""

import json
import mmap
import os
import re
import struct
import sys
from typing import Any, Dict, Iterator, List, Pattern, Tuple

SHARED_OBJECT_64 = b"\x7fELF\x02\x01"
DYNAMIC, SYMBOLS, VERSIONS_NEEDED = 6, 11, 0x6FFFFFFE
NEEDED, RPATH, RUNPATH = 1, 15, 29


class Library:
    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        start, size, count = struct.unpack_from("<Q10xHH", data, 0x28)
        # Each is a type, an offset, a size, and the number of the section that holds its names.
        self.sections = [struct.unpack_from("<4xI16xQQI", data, start + size * n) for n in range(count)]

    def text(self, section: Tuple[int, ...], offset: int) -> str:
        start = self.sections[section[3]][1] + offset
        return self.data[start : self.data.find(b"\0", start)].decode(errors="replace")

    def rows(self, kind: int, layout: str) -> Iterator[Tuple[Tuple[int, ...], Tuple[int, ...]]]:
        for section in self.sections:
            if section[0] == kind:
                for row in struct.iter_unpack(layout, self.data[section[1] : section[1] + section[2]]):
                    yield section, row

    def dynamic(self, *tags: int) -> List[str]:
        return [
            self.text(section, value) for section, (tag, value) in self.rows(DYNAMIC, "<qQ") if tag in tags
        ]

    def undefined(self) -> List[str]:
        symbols = self.rows(SYMBOLS, "<I2xH16x")
        return [self.text(section, name) for section, (name, defined_in) in symbols if not defined_in]

    def versions(self) -> Iterator[Tuple[str, str]]:
        """Each file that it needs a version of, with that version's name."""
        for section in self.sections:
            at, step = section[1], section[0] == VERSIONS_NEEDED
            while step:
                count, file, detail, step = struct.unpack_from("<2xHIII", self.data, at)
                for _ in range(count):
                    name, following = struct.unpack_from("<8xII", self.data, at + detail)
                    yield self.text(section, file), self.text(section, name)
                    detail += following
                at += step


def describe(path: str, wanted: Pattern[str]) -> Dict[str, Any]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data[: len(SHARED_OBJECT_64)] != SHARED_OBJECT_64:
            raise ValueError(path)
        library = Library(data)
        return {
            "path": path,
            "needed": list(filter(wanted.match, library.dynamic(NEEDED))),
            "searched": ":".join(library.dynamic(RPATH, RUNPATH)).split(":"),
            "functions": list(filter(wanted.match, library.undefined())),
            "versions": list(library.versions()),
        }


def main(site: str, pattern: str) -> None:
    os.chdir(site)
    found = []
    for folder, _, names in os.walk("."):
        for name in (name for name in names if re.search(r"\.so(\.|$)", name)):
            try:
                entry = describe(os.path.join(folder, name), re.compile(pattern))
            except (OSError, ValueError, IndexError, OverflowError, struct.error):
                continue  # no library, whatever its name
            if entry["needed"] or entry["functions"]:
                found.append(entry)
    json.dump(sorted(found, key=lambda entry: entry["path"]), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])

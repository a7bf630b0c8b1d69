"""Writes a shared library for x86-64 Linux, with no compiler. The layout is that of the System V ABI."""

import struct
from collections.abc import Mapping, Sequence

PAGE = 0x1000
FUNCTION_SIZE = 32
"""The least that a function takes. The emulator needs room to write a jump over its start."""
HOOK = "__gmon_start__"
"""Every library calls it as it is loaded, if it exists. That is how the emulator learns of a library."""

SECTIONS = ("dynstr", "dynsym", "hash", "versym", "verdef", "rela", "text", "dynamic")
SECTION_KINDS = (3, 11, 5, 0x6FFFFFFF, 0x6FFFFFFD, 4, 1, 6)
HEADERS_SIZE = 64 + 4 * 56


def _name_hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


def _padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)


def _hash_table(names: Sequence[str]) -> bytes:
    """`names` are those of the symbols, from the first."""
    buckets, chain = [0] * len(names), [0] * len(names)
    for number, name in enumerate(names):
        bucket = _name_hash(name) % len(buckets)
        chain[number], buckets[bucket] = buckets[bucket], number
    return struct.pack(f"<{2 + 2 * len(names)}I", len(buckets), len(chain), *buckets, *chain)


def _version_definitions(names: Sequence[str], offsets: Mapping[str, int]) -> bytes:
    """The first name is the file's own."""
    rows = []
    for number, name in enumerate(names, 1):
        following = 28 if number < len(names) else 0
        rows.append(
            struct.pack("<4H5I", 1, number == 1, number, 1, _name_hash(name), 20, following, offsets[name], 0)
        )
    return b"".join(rows)


def _start_up_code(distance_to_hook: int) -> bytes:
    """`if (hook) hook();`"""
    load = b"\x48\x8b\x05" + struct.pack("<i", distance_to_hook - 7)  # mov rax, [hook]
    # push rax; test rax, rax; jz over; call rax; over: pop rax; ret
    return _padded(load + b"\x50\x48\x85\xc0\x74\x02\xff\xd0\x58\xc3", FUNCTION_SIZE)


def _section_headers(places: Mapping[str, int], sizes: Mapping[str, int], versions: int) -> bytes:
    """The loader ignores them. The emulator, and tools such as `nm`, find the symbols by them."""
    # The section that each refers to, its extra number, and the size of its rows.
    details = {"dynsym": (1, 1, 24), "hash": (2, 0, 4), "versym": (2, 0, 2), "verdef": (1, versions, 0)}
    details |= {"rela": (2, 0, 24), "dynamic": (1, 0, 16)}
    rows = [bytes(64)]
    for name, kind in zip(SECTIONS, SECTION_KINDS, strict=True):
        link, info, row_size = details.get(name, (0, 0, 0))
        flags, place = {"text": 6, "dynamic": 3}.get(name, 2), places[name]
        rows.append(
            struct.pack("<IIQQQQIIQQ", 0, kind, flags, place, place, sizes[name], link, info, 8, row_size)
        )
    return b"".join(rows)


def _headers(dynamic: int, dynamic_size: int, end: int) -> bytes:
    """All before `dynamic` is loaded as code, and the rest, up to `end`, as data."""
    load, dynamic_kind, stack_kind, read_run, read_write = 1, 2, 0x6474E551, 5, 6
    segments = [
        (load, read_run, 0, dynamic, PAGE),
        (load, read_write, dynamic, end - dynamic, PAGE),
        (dynamic_kind, read_write, dynamic, dynamic_size, 8),
        (stack_kind, read_write, 0, 0, 16),
    ]
    counts = (64, 56, len(segments), 64, 1 + len(SECTIONS), 1)
    return struct.pack("<16sHHIQQQI6H", b"\x7fELF\x02\x01\x01", 3, 62, 1, 0, 64, end, 0, *counts) + b"".join(
        struct.pack("<II6Q", kind, flags, start, start, start, size, size, alignment)
        for kind, flags, start, size, alignment in segments
    )


def shared_library(name: str, functions: Mapping[str, bytes], versions: Sequence[str] = ()) -> bytes:
    """`functions` gives machine code that can run at any address. Each answers to any of `versions`."""
    symbols, defined = ["", HOOK, *functions], [name, *versions]
    offsets, strings = {}, b""
    for text in dict.fromkeys([*symbols, *defined]):
        offsets[text], strings = len(strings), strings + text.encode() + b"\0"
    bodies = {function: _padded(code, FUNCTION_SIZE) for function, code in functions.items()}
    sizes = {
        "dynstr": len(strings),
        "dynsym": 24 * len(symbols),
        "hash": 8 + 8 * len(symbols),
        "versym": 2 * len(symbols),
        "verdef": 28 * len(defined),
        "rela": 24,
        "text": FUNCTION_SIZE + sum(map(len, bodies.values())),
    }
    places, at = {}, HEADERS_SIZE
    for section, size in sizes.items():
        places[section], at = at, at + size + -size % 16
    places["dynamic"] = at + -at % PAGE

    tags = {
        4: places["hash"],  # DT_HASH
        5: places["dynstr"],  # DT_STRTAB
        6: places["dynsym"],  # DT_SYMTAB
        7: places["rela"],  # DT_RELA
        8: sizes["rela"],  # DT_RELASZ
        9: 24,  # DT_RELAENT
        10: len(strings),  # DT_STRSZ
        11: 24,  # DT_SYMENT
        12: places["text"],  # DT_INIT
        14: offsets[name],  # DT_SONAME
        0x6FFFFFF0: places["versym"],  # DT_VERSYM
        0x6FFFFFFC: places["verdef"],  # DT_VERDEF
        0x6FFFFFFD: len(defined),  # DT_VERDEFNUM
        0: 0,  # DT_NULL
    }
    dynamic = b"".join(struct.pack("<qQ", *entry) for entry in tags.items())
    sizes["dynamic"] = len(dynamic)
    hook = places["dynamic"] + len(dynamic)  # where the loader writes the hook's address

    weak, global_function, text_section = 0x20, 0x12, 1 + SECTIONS.index("text")
    table = bytes(24) + struct.pack("<IBBHQQ", offsets[HOOK], weak, 0, 0, 0, 0)
    code = _start_up_code(hook - places["text"])
    for function, body in bodies.items():
        place = places["text"] + len(code)
        table += struct.pack("<IBBHQQ", offsets[function], global_function, 0, text_section, place, len(body))
        code += body
    parts = (
        strings,
        table,
        _hash_table(symbols),
        struct.pack(f"<{len(symbols)}H", 0, *[1] * (len(symbols) - 1)),
        _version_definitions(defined, offsets),
        struct.pack("<QIIq", hook, 6, symbols.index(HOOK), 0),
        code,
    )
    loaded = _headers(places["dynamic"], len(dynamic), hook + 8) + b"".join(
        _padded(part, 16) for part in parts
    )
    return _padded(loaded, PAGE) + dynamic + bytes(8) + _section_headers(places, sizes, len(defined))

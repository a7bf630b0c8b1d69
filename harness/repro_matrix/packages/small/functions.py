"""The machine code of a placeholder's functions, for x86-64 Linux.

Without a GPU, a framework asks a library only for its version and its error texts. Any other call ends the
process, since no answer would be the library's own. On an emulated GPU the emulator takes those calls.
"""

import re
import signal
import struct

from packaging.version import Version

STOP_SIGNAL = signal.SIGSYS
"""Little else raises it, so it tells such a call from a crash."""
RETURN, RETURN_SUCCESS = b"\xc3", b"\x31\xc0\xc3"  # ret; and: xor eax, eax; ret


def _number(value: int) -> bytes:
    return struct.pack("<I", value % 2**32)


def _returns(value: int) -> bytes:
    return b"\xb8" + _number(value) + RETURN  # mov eax, value


def _stores(value: int) -> bytes:
    """`*first = value`"""
    return b"\xc7\x07" + _number(value) + RETURN_SUCCESS


def _stores_one_of(values: tuple[int, int, int]) -> bytes:
    """`*second = values[first]`"""
    code = b""
    for which, value in enumerate(values):
        code += b"\x83\xff" + bytes([which]) + b"\x75\x06\xc7\x06" + _number(value)  # cmp edi; jne; mov [rsi]
    return code + RETURN_SUCCESS


def _returns_text(text: str) -> bytes:
    return b"\x48\x8d\x05" + _number(1) + RETURN + text.encode() + b"\0"  # lea rax, [what follows ret]


def _ends_process(message: str) -> bytes:
    """`write(2, message); kill(getpid(), SIGSYS);` and an invalid instruction, if that signal is ignored."""
    text, call = message.encode(), b"\x0f\x05"
    write = b"\xbf" + _number(2) + b"\xba" + _number(len(text)) + b"\xb8" + _number(1) + call
    getpid = b"\xb8" + _number(39) + call
    kill = b"\x89\xc7\xbe" + _number(STOP_SIGNAL) + b"\xb8" + _number(62) + call
    code = write + getpid + kill + b"\x0f\x0b"
    return b"\x48\x8d\x35" + _number(len(code)) + code + text  # lea rsi, [text]


def code_of(function: str, package: str, version: str, runtime: str) -> bytes:
    """`version` is the package's, and `runtime` that of the CUDA runtime beside it."""
    major, minor, patch = (*Version(version).release, 0, 0)[:3]
    cuda = Version(runtime)
    with_two_digits, with_one_digit = major * 10000 + minor * 100 + patch, major * 1000 + minor * 100 + patch
    answers = {
        r"cudnnGetVersion": _returns(with_two_digits if major >= 9 else with_one_digit),
        r"cublasLtGetVersion": _returns(with_two_digits),
        r"ncclGetVersion": _stores(with_two_digits),
        r"(cufft|curand|cusolver)GetVersion": _stores(with_one_digit),
        r"\w+GetCudartVersion": _returns(cuda.major * 1000 + cuda.minor * 10),
        r"(cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse)GetProperty": _stores_one_of(
            (major, minor, patch)
        ),
        r"cudnnGetLastErrorString": b"\xc6\x07\x00" + RETURN,  # mov byte [rdi], 0
        r"\w+Get(ErrorString|ErrorName|StatusString|StatusName)": _returns_text("this call is not emulated"),
    }
    for names, code in answers.items():
        if re.fullmatch(names, function):
            return code
    return _ends_process(
        f"repro-matrix: {function} was called, and {package} is left out of this environment. "
        f"Add {package} to the environment's packages.\n"
    )

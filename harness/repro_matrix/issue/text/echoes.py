"""Code that asks for versions, such as `np.__version__`, and the lines that answer it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from repro_matrix.issue.text.mentions import VERSION
from repro_matrix.issue.text.names import of_module
from repro_matrix.issue.text.report import Line

MAX_WIDTH = 400
ASKING = re.compile(
    r"\b(?P<python>sys\.version|python_version\(|python3? (?:--version|-V)\b)"
    r"|\b(?P<module>\w{1,80})\.(?:__version__|version\.(?:version|VERSION)\b)"
    r"|\bversion\([\"'](?P<distribution>[\w.-]{1,80})[\"']\)"
)
ANSWERING = re.compile(rf"(?:Out ?\[\d*\]:)?[\s#>('\"]*(?:Python |v)?{VERSION}(?![\w.])")
VERSION_INFO = re.compile(r"(?:sys\.)?version_info\(major=(\d), minor=(\d+), micro=(\d+)[^)]*\)?")
BUILD_DETAILS = re.compile(r"\[(?:GCC|Clang|MSC)[^\]]*\]?|\((?:main|default|tags|v3)[^)]*\)?")
"""What `sys.version` adds, which has numbers of its own."""


@dataclass
class Echo:
    asking: list[int] = field(default_factory=list)
    answering: list[int] = field(default_factory=list)
    """Both are positions of lines."""
    names: list[str] = field(default_factory=list)
    """A name is empty where the code does not show which package is meant."""
    versions: list[str] = field(default_factory=list)


def printed_versions(text: str) -> list[str]:
    """The versions in a line of output, in order. Python's is one of them, however it is printed."""
    return re.findall(VERSION, BUILD_DETAILS.sub("", VERSION_INFO.sub(r"\1.\2.\3", text)))


def _answers(text: str) -> list[str]:
    return printed_versions(text) if ANSWERING.match(VERSION_INFO.sub(r"\1.\2.\3", text)) else []


def _asked(text: str, aliases: Mapping[str, str]) -> Iterator[str]:
    for found in ASKING.finditer(text):
        word = found["module"] or found["distribution"]
        if found["python"]:
            yield "python"
        elif word in aliases:
            yield aliases[word]
        else:
            yield (len(word) > 2 and of_module(word)) or ""


def find_echoes(lines: Sequence[Line], aliases: Mapping[str, str]) -> list[Echo]:
    """Those that have an answer. `aliases` gives the package for a name such as `np`."""
    echoes = [Echo()]
    for at, line in enumerate(lines):
        text, echo = line.text[:MAX_WIDTH].strip(), echoes[-1]
        if names := list(_asked(text, aliases)):
            if echo.versions:
                echoes.append(echo := Echo())
            echo.asking.append(at)
            echo.names += names
            echo.versions += _answers(text.partition("#")[2])
        elif len(echo.versions) < len(echo.names) and (versions := _answers(text)):
            echo.answering.append(at)
            echo.versions += versions
        elif text and echo.names:
            echoes.append(Echo())
    return [echo for echo in echoes if echo.versions]

"""What follows `--` in `repro run`, and which files are brought out of a cell."""

import glob
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from repro_matrix.errors import ConfigError

COVERAGE_FILES = (".coverage", ".coverage.*", "coverage.xml", "coverage.json", "coverage.lcov", "htmlcov")
"""These are brought out without being asked for."""
RUN_NO_TEST = re.compile(r"-h|-V|--(help|version|co|collect-?only|fixtures.*|markers|setup-(only|plan))")
NEED_A_TERMINAL = ("--pdb", "--trace")
STOP_EARLY = re.compile(r"-[qvs]*x[qvs]*|--(exitfirst|maxfail(=.*)?|sw|stepwise)")


def check_arguments(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if RUN_NO_TEST.fullmatch(argument) or argument in NEED_A_TERMINAL:
            raise ConfigError(
                f"pytest's {argument} gives no results to judge. To use it in a cell, open `repro shell`."
            )


def ignored_arguments(arguments: Sequence[str]) -> list[str]:
    """Stopping at a failure that is expected would hide the tests after it."""
    return list(filter(STOP_EARLY.fullmatch, arguments))


def is_below(path: str) -> bool:
    """Whether it is a relative path that names something within the folder that it starts from."""
    parsed = PurePosixPath(path)
    return bool(parsed.parts) and not parsed.is_absolute() and ".." not in parsed.parts and "\0" not in path


def artifact_glob(text: str) -> str:
    if not is_below(text):
        raise ValueError(f"'{text}' is not below the folder that checks run in. Write it as out/*.png.")
    return text


def files_named_in(arguments: Sequence[str]) -> list[str]:
    """Globs for the files that these could tell pytest to write, as `--cov-report=xml:FILE` does.

    Most words name no such file, which is harmless: only what a check has written is brought out.
    """
    names = []
    for flag, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("--") and "=" in word:
            flag, _, word = word.partition("=")
        if flag.startswith("--") and flag not in ("--cov", "--ignore", "--deselect", "--basetemp"):
            names.append(word.rpartition(":")[2])
    return [glob.escape(name) for name in names if is_below(name) and not name.startswith("-")]

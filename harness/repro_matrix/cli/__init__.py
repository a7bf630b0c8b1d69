"""The command line: the only code that prints or exits."""

import gc
import importlib
import logging
import os
import pkgutil
import re
import signal
import sys
from itertools import pairwise
from types import FrameType

import typer

from repro_matrix.cli import commands
from repro_matrix.cli.app import app
from repro_matrix.cli.output import Output
from repro_matrix.errors import Interrupted, ReproError, crash_message

logger = logging.getLogger(__name__)
INTERRUPTED = 130


def _register(typed: str) -> list[list[str]]:
    """The command that was typed, or all if it is none of them. Returns the words that name each."""
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [typed] if typed in names else [] if typed == "--version" else names:
        importlib.import_module(f"{commands.__name__}.{name}")
    nested = [
        [str(group.name), str(command.name)]
        for group in app.registered_groups
        if group.typer_instance
        for command in group.typer_instance.registered_commands
    ]
    return [*nested, *([name] for name in names)]


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Once only: a second Ctrl-C must not abandon the containers that the first is removing."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: None)
    raise Interrupted


def _json_target(arguments: list[str]) -> str | None:
    """Found by hand, since a usage error must reach it too."""
    arguments = arguments[: arguments.index("--")] if "--" in arguments else arguments
    words = [
        part for word in arguments for part in (word.split("=", 1) if word.startswith("--json=") else [word])
    ]
    target = next((value for flag, value in pairwise(words) if flag == "--json"), None)
    return None if target and target.startswith("--") else target


def _dispatch(arguments: list[str], output: Output) -> int:
    known: list[list[str]] = []
    try:
        gc.disable()  # importing makes many objects and little garbage
        known = _register(arguments[0] if arguments else "")
        gc.freeze()
        gc.enable()
        output.require_writable([part for word in arguments for part in word.split("=", 1)])
        return int(app(arguments or ["--help"], prog_name="repro", standalone_mode=False, obj=output) or 0)
    except typer.TyperException as error:
        typed = next((words for words in known if arguments[: len(words)] == words), [])
        said = re.sub(r"(?<![.?])$", ".", error.format_message())
        return output.fail(f"{said} See `{' '.join(['repro', *typed])} --help`.", 2)
    except ReproError as error:
        return output.fail(str(error), error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    except OSError as error:
        return output.fail(f"{error.filename or 'the system'}: {error.strerror or error}", 3)
    except Interrupted:
        return output.fail("interrupted", INTERRUPTED)
    except Exception as error:  # Python's own status, 1, would read as a check's surprise
        logger.debug("crashed", exc_info=True)
        return output.fail(crash_message(error), 3)


def main() -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, _interrupt)
    arguments = sys.argv[1:]
    status = _dispatch(arguments, Output(_json_target(arguments)))
    gc.freeze()  # or Python would spend a quarter of a short command searching for garbage as it exits
    sys.exit(status)

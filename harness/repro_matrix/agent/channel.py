"""A worker's end of the line to its supervisor, and the set-up that every worker shares."""

import faulthandler
import json
import linecache
import os
import signal
import sys
import traceback
from typing import Any, Dict, List, Set

from . import hooks, modules, outside

STACK_SIGNAL = getattr(signal, "SIGRTMAX", signal.SIGUSR2)
MESSAGE_LIMIT = 32 * 1024
MAX_FRAMES = 200


def dump_stacks_on_request() -> None:
    """Print the stack on a crash, and on STACK_SIGNAL."""
    try:
        stderr = os.dup(2)
    except OSError:
        return  # it was started with no standard error
    faulthandler.enable(stderr)
    # A C-level handler: it prints the stack even while native code holds the GIL.
    faulthandler.register(STACK_SIGNAL, stderr, all_threads=True)


def changed_variables(wanted: Dict[str, str]) -> Dict[str, str]:
    """The device variables that no longer hold what the cell asked for."""
    now = {name: os.environ.get(name, "") for name in wanted}
    return {name: value for name, value in now.items() if wanted[name] not in value.split()}


class Channel:
    def __init__(self, read_fd: str, write_fd: str) -> None:
        self.replies = open(int(read_fd), "rb")  # noqa: SIM115 (open until the process ends)
        self._events = open(int(write_fd), "wb")  # noqa: SIM115
        for file in (self.replies, self._events):
            os.set_inheritable(file.fileno(), False)
        self._pid = os.getpid()
        self._imported: Set[str] = set()
        self._dumps, self._loads = json.dumps, json.loads  # a check may patch json

        dump_stacks_on_request()
        self.task: Dict[str, Any] = self.send("hello")
        if self.task["outside"]:
            outside.watch(self.task["outside"])
        hooks.install(self.task["after_import"])

    def take_over(self) -> None:
        """In a fork that is to speak in its parent's place."""
        self._pid = os.getpid()

    def post(self, event: str, **fields: Any) -> None:
        for stream in (sys.stdout, sys.stderr):
            try:  # noqa: SIM105 (scripts run with as few modules loaded as we can manage)
                stream.flush()
            except (AttributeError, OSError, ValueError):
                pass
        self._events.write(self._dumps(dict(fields, event=event)).encode() + b"\n")
        self._events.flush()

    def send(self, event: str, **fields: Any) -> Any:
        """Report, and wait for the answer, so that output is never credited to the wrong check."""
        if os.getpid() != self._pid:
            return None  # a forked child that ran on into our code
        try:
            self.post(event, **fields)
            return self._loads(self.replies.readline())
        except (OSError, ValueError):
            return None  # the check closed our descriptors; its exit status must speak for it

    def finish(self, **outcome: Any) -> None:
        if self.task["sites"]:
            names = set(sys.modules) - self._imported
            self._imported |= names
            outcome["imported"] = modules.sources(names, self.task["sites"])
        self.send("finish", **outcome)

    def changed_variables(self) -> Dict[str, str]:
        return changed_variables(self.task["guarded"])


def _is_own(path: str, top: str) -> bool:
    """A Cython frame has a relative path to a .pyx file, which only seems to lie in the case."""
    return not path.endswith((".pyx", ".pxd", ".pxi")) and os.path.abspath(path).startswith(top + os.sep)


def _asserted(error: BaseException, top: str) -> bool:
    """Whether it is an assertion, or comes from a `raise` in the case's own files, which lie below `top`."""
    import opcode

    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    if entry is None or isinstance(error, AssertionError) or not isinstance(error, Exception):
        return True  # pytest.fail raises what is no Exception
    code = entry.tb_frame.f_code
    has_instruction = 0 <= entry.tb_lasti < len(code.co_code)  # a frame that native code made has none
    own = has_instruction and _is_own(code.co_filename, top)
    return own and opcode.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _assertion(error: BaseException, top: str) -> Dict[str, str]:
    """For an assertion: the last line of the case's own that it passed through, by number and by text."""
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, AssertionError) else []
    own = [frame for frame in frames if _is_own(frame.filename, top)]
    if not own:
        return {}
    frame, file = own[-1], os.path.relpath(own[-1].filename, top)
    found = {"asserted_at": "{}:{}".format(file, frame.lineno)}
    if frame.line:
        lines = [line.strip() for line in linecache.getlines(frame.filename)[: frame.lineno]]
        found["assertion"] = "{}: {} (#{})".format(file, frame.line[:300], lines.count(frame.line))
    return found


def _message(error: Any) -> str:
    """A doctest's failure and a group of exceptions do not say what went wrong, so that is added."""
    kind = type(error).__module__, type(error).__name__
    if kind == ("doctest", "DocTestFailure"):
        example = error.example
        return "{}: {} gave {!r}, not {!r}".format(
            error.test.name, example.source.strip(), error.got, example.want
        )
    if kind == ("doctest", "UnexpectedException"):
        return "{}: {} raised {}".format(
            error.test.name, error.example.source.strip(), _named(error.exc_info[1])
        )
    if kind == ("_pytest.doctest", "MultipleDoctestFailures"):
        return "\n".join(map(_message, error.failures))
    if any(base.__name__ == "BaseExceptionGroup" for base in type(error).__mro__):
        return "\n- ".join([str(error), *map(_named, error.exceptions)])
    return str(error)


def _named(error: BaseException) -> str:
    return "{}: {}".format(type(error).__name__, _message(error))


def _describe(error: BaseException, top: str) -> Dict[str, Any]:
    try:
        message = _message(error)
    except Exception:  # noqa: BLE001 (an exception's __str__ can raise anything)
        message = "<unprintable>"
    if len(message) > MESSAGE_LIMIT:
        message = message[: MESSAGE_LIMIT // 2] + "\n[...]\n" + message[-MESSAGE_LIMIT // 2 :]
    kind = type(error)
    about = {"type": kind.__name__, "module": kind.__module__, "asserted": _asserted(error, top)}
    return dict(about, kind="exception", message=message, **_assertion(error, top))


def _own_traceback(error: BaseException) -> Any:
    """The part that starts at the check's own code."""
    entry = error.__traceback__
    ours = (__package__, "_pytest", "pluggy", "importlib", "_frozen_importlib", "py")
    while entry and entry.tb_next and str(entry.tb_frame.f_globals.get("__name__")).split(".")[0] in ours:
        entry = entry.tb_next
    return entry


def _frames(error: BaseException, top: str) -> List[List[Any]]:
    """Each frame's path, line, function and source. A SyntaxError adds the line that it is about."""
    found: List[Any] = [
        (frame.filename, frame.lineno, frame.name, frame.line)
        for frame in traceback.extract_tb(_own_traceback(error), -MAX_FRAMES)
    ]
    if isinstance(error, SyntaxError) and error.filename and isinstance(error.lineno, int):
        found.append((str(error.filename), error.lineno, "", str(error.text or "").strip()))
    frames = []
    for path, line, function, source in found:
        if not path.startswith("<") and os.path.abspath(path).startswith(top + os.sep):
            path = os.path.relpath(path, top)
        frames.append([path, line or 0, function, (source or "")[:500]])
    return frames


def exception_report(error: BaseException, top: str) -> Dict[str, Any]:
    """An exception as data. `top` is the folder that holds the case's own files."""
    lines = traceback.format_exception(type(error), error, _own_traceback(error))
    text = "".join(lines)[-4 * MESSAGE_LIMIT :]
    return {"failure": _describe(error, top), "traceback": text, "frames": _frames(error, top)}


def unwrapped(error: BaseException) -> BaseException:
    """pytest wraps what an import raised, and the user wants the original."""
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        return error.__cause__ or error.__context__ or error
    return error

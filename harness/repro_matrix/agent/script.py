"""The worker for a plain script. It behaves as `python SCRIPT`, and reports the exception as data."""

import os
import sys
import types
from importlib.machinery import SourceFileLoader

from .channel import Channel, describe, format_error

_launcher = sys.modules["__main__"]  # kept alive: it is still running


def main(read_fd: str, write_fd: str) -> None:
    channel = Channel(read_fd, write_fd)
    path = os.path.abspath(channel.task["file"])
    module = types.ModuleType("__main__")
    module.__file__ = path
    module.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"] = module
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(path))
    try:
        with open(path, "rb") as file:
            source = file.read()
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SystemExit:
        channel.finish(changed=channel.changed_variables())
        raise
    except BaseException as error:  # noqa: BLE001 (whatever the script raised is the result)
        channel.finish(failure=describe(error, channel.task["top"]), traceback=format_error(error))
        sys.exit(1)
    channel.finish(changed=channel.changed_variables())

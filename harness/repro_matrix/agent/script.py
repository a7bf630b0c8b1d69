"""The worker for a plain script. It behaves as `python SCRIPT`, and reports the exception as data."""

import os
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any

from . import hooks
from .channel import Channel, exception_report
from .script_tests import Watcher
from .warned import WarningLog

_launcher = sys.modules["__main__"]  # kept alive: it is still running


def _watch_test_runners(channel: Channel) -> None:
    """Report tests that the script runs and that fail, since it may drop the status and exit with 0."""

    def watch_pytest(pytest: Any) -> None:
        run = pytest.main

        def run_and_report(*arguments: Any, **options: Any) -> Any:
            status = run(*arguments, **options)
            if status:
                channel.send("tested", failed_tests="pytest.main returned {}".format(int(status)))
            return status

        pytest.main = run_and_report

    def watch_unittest(runner: Any) -> None:
        run = runner.TextTestRunner.run

        def run_and_report(self: Any, test: Any) -> Any:
            result = run(self, test)
            if not result.wasSuccessful():
                channel.send("tested", failed_tests="the tests that it ran with unittest failed")
            elif not (result.testsRun or result.skipped):
                channel.send("tested", failed_tests="unittest found no test to run")
            return result

        runner.TextTestRunner.run = run_and_report

    hooks.after_import("pytest", watch_pytest)
    hooks.after_import("unittest.runner", watch_unittest)


def main(read_fd: str, write_fd: str) -> None:
    channel = Channel(read_fd, write_fd)
    path = os.path.abspath(channel.task["file"])
    watcher = Watcher(path, channel.task["record"])
    _watch_test_runners(channel)
    if channel.task["warnings_record"]:
        WarningLog(channel.task["warnings_record"], ()).watch()
    module = types.ModuleType("__main__")
    module.__file__ = path
    module.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"] = module
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(path))
    try:
        with open(path, "rb") as file:
            source = file.read()
        code = compile(source, path, "exec", dont_inherit=True)
        code = watcher.watched(code, source)
        watcher.watch_new_pythons()
        exec(code, vars(module))
    except SystemExit:
        channel.finish(changed=channel.changed_variables())
        raise
    except BaseException as error:  # noqa: BLE001 (whatever the script raised is the result)
        channel.finish(**exception_report(error, channel.task["top"]))
        sys.exit(1)
    channel.finish(changed=channel.changed_variables())

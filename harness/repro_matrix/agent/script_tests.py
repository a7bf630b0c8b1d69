"""Observes how a script's tests end. The worker writes that to a file, from any thread or fork."""

import atexit
import builtins
import os
import re
import sys
import warnings
from json import dumps, loads
from os import close, write
from os import open as open_descriptor  # by name, since a test may patch `os`
from typing import Any, Callable, Dict, List, Set

from . import hooks

# A function that is pickled by value may run in a process that has no watcher.
WATCH = (
    "getattr(__import__('builtins'), '__repro_tests__', {{}}).get({!r}) "
    "or __import__('contextlib').suppress()"
)


def _before(owner: Any, name: str, step: Callable[..., None]) -> None:
    """Call `step` with the arguments of each call of a method."""
    method = getattr(owner, name)

    def step_then_call(*arguments: Any, **options: Any) -> Any:
        step(*arguments, **options)
        return method(*arguments, **options)

    setattr(owner, name, step_then_call)


class _RunningTest:
    """The context manager around the body of a test."""

    def __init__(self, watcher: "Watcher", name: str) -> None:
        self._watcher, self._name = watcher, name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is None or (kind is SystemExit and not error.code):
            self._watcher.note("ran", self._name)
        elif kind.__name__ in ("SkipTest", "Skipped"):
            self._watcher.note("skipped", self._name, str(error))
        elif self._watcher.in_unittest:  # which knows whether the failure was expected
            self._watcher.note("ran", self._name)
        else:
            self._watcher.note("failed", self._name, "{} raised {}".format(self._name, kind.__name__))


class Watcher:
    """It is also a plugin of each pytest session that the script starts."""

    def __init__(self, script: str, record: str, only_own_tests: bool = False) -> None:
        """`only_own_tests` is for a program that the script starts, whose tests may be meant to fail."""
        self._script, self._record = script, record
        self.only_own_tests = only_own_tests
        self._tests: Dict[str, Any] = {}
        self._noted: Set[Any] = set()
        self._processes: List[Any] = []
        self.in_unittest = False
        hooks.after_import("unittest.result", self._watch_unittest)
        hooks.after_import("_pytest.config", self._watch_pytest)
        hooks.after_import("doctest", self._watch_doctest)

    def note(self, state: str, test: str = "", text: str = "") -> None:
        if (state, test) in self._noted or (self.only_own_tests and not test):
            return
        self._noted.add((state, test))
        try:
            descriptor = open_descriptor(self._record, os.O_WRONLY | os.O_APPEND)
            write(descriptor, dumps([state, test, text[:500]]).encode() + b"\n")
            close(descriptor)
        except OSError:
            pass  # the script's own failure must not be replaced by ours

    def watched(self, code: Any, source: bytes) -> Any:
        """The script's code, in which each test notes how it ends. Without tests, it is left as it is."""
        if not re.search(rb"def\s+test", source):
            return code
        import ast

        from . import script_outline

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they were shown when the script was first compiled
            try:
                tree = ast.parse(source)
                self._tests = script_outline.find_tests(tree)
                for name, function in self._tests.items():
                    script_outline.wrap_body(function, WATCH.format(name))
                code = compile(tree, self._script, "exec", dont_inherit=True) if self._tests else code
            except (RecursionError, SyntaxError):  # it is nested as deeply as Python allows
                self._tests = {}
        for name in self._tests:
            self.note("defined", name)
        if self._tests:
            vars(builtins)["__repro_tests__"] = {name: _RunningTest(self, name) for name in self._tests}
            hooks.after_import("multiprocessing.process", self._watch_processes)
            atexit.register(self._note_processes, os.getpid())
        return code

    def watch_new_pythons(self) -> None:
        """Have each Python that this process starts watch the tests too, if there are any."""
        if self._tests:
            import tempfile

            from . import startup

            folder = tempfile.mkdtemp(prefix="watch-", dir=os.path.dirname(self._record))
            startup.watch_pythons(folder, os.environ, {"script": self._script, "tests_record": self._record})

    def _note_result(self, state: str, owner: Any, method: str, text: str = "") -> None:
        """A runner's result. Its test may be inherited, or have a parameter at the end of its name."""
        names = [each.__name__ + "." + method for each in owner.__mro__] if owner else [method]
        exact = [name for name in names if name in self._tests][:1]
        alike = [test for test in self._tests if any(name.startswith(test) for name in names)]
        for test in exact or alike or [""]:
            self.note(state, test, text)

    def _watch_unittest(self, module: Any) -> None:
        def start(result: Any, test: Any) -> None:
            self.in_unittest = True

        def stop(result: Any, test: Any) -> None:
            self.in_unittest = False
            if not result.wasSuccessful():
                self.note("failed", text="the tests that it ran with unittest failed")

        def succeed(result: Any, test: Any, err: Any = None) -> None:
            from inspect import iscoroutinefunction

            name = getattr(test, "_testMethodName", "")
            # A plain TestCase reports success for a coroutine that it never awaited.
            if not iscoroutinefunction(getattr(test, name, None)):
                self._note_result("ran", type(test), name)

        def skip(result: Any, test: Any, reason: str) -> None:
            if hasattr(test, "_testMethodName"):
                self._note_result("skipped", type(test), test._testMethodName, str(reason))
                return
            # Its id is "setUpClass (module.Class)" or "setUpModule (module)".
            owner = vars(sys.modules["__main__"]).get(test.id().rstrip(")").rpartition(".")[2])
            prefixes = tuple(each.__name__ + "." for each in getattr(owner, "__mro__", ()))
            for name in ["", *self._tests]:
                if not name or (name.startswith(prefixes) if prefixes else "." in name):
                    self.note("skipped", name, str(reason))

        steps = {"startTest": start, "stopTest": stop, "addSkip": skip}
        for name, step in dict(steps, addSuccess=succeed, addExpectedFailure=succeed).items():
            _before(module.TestResult, name, step)  # type: ignore[arg-type]

    def _watch_doctest(self, module: Any) -> None:
        def fail(*_: Any, **__: Any) -> None:
            self.note("failed", text="the examples that it ran with doctest failed")

        for name in ("report_failure", "report_unexpected_exception"):
            _before(module.DocTestRunner, name, fail)

    def _watch_pytest(self, module: Any) -> None:
        """Every session looks for plugins in the environment, however it was started."""

        def join(manager: Any) -> None:
            if not manager.is_registered(self):
                manager.register(self)

        _before(module.PytestPluginManager, "consider_env", join)

    def pytest_runtest_logreport(self, report: Any) -> None:
        """pytest imports the script again, so it runs tests whose bodies note nothing."""
        if report.failed:
            self.note("failed", text="the tests that it ran with pytest failed")
        if report.when != "call" and not report.skipped:
            return
        file, *names = [part for part in report.nodeid.split("[")[0].split("::") if part != "()"]
        is_skip = report.skipped and isinstance(report.longrepr, tuple)
        state, text = ("skipped", report.longrepr[2].replace("Skipped: ", "", 1)) if is_skip else ("ran", "")
        if report.failed:
            state, text = "failed", "the tests that it ran with pytest failed"
        if not names or os.path.basename(file) not in ("", os.path.basename(self._script)):
            self.note(state, "", text)
            return
        owner = vars(sys.modules["__main__"]).get(names[0])
        if isinstance(owner, type):
            self._note_result(state, owner, names[-1], text)
        else:
            self._note_result(state, None, ".".join(names), text)

    def _watch_processes(self, module: Any) -> None:
        """Remember each process whose target is a test. `__new__` is in no traceback, as it cannot fail."""

        def create(kind: Any, *_: Any, **options: Any) -> Any:
            process = object.__new__(kind)
            name = getattr(options.get("target"), "__qualname__", "")
            if name in self._tests:
                self._processes.append((name, process))
            return process

        module.BaseProcess.__new__ = staticmethod(create)

    def _note_processes(self, pid: int) -> None:
        for name, process in self._processes if os.getpid() == pid else []:
            status = None if getattr(process, "_closed", False) else process.exitcode
            if status:
                self.note("failed", name, "the process of {} ended with status {}".format(name, status))


def read_record(path: str) -> Dict[str, str]:
    """What the tests mean for a script that exited with 0: `failed_tests`, `problem`, `skipped` or none."""
    states: Dict[str, Dict[str, str]] = {"defined": {}, "ran": {}, "skipped": {}, "failed": {}}
    with open(path, encoding="utf-8") as file:
        for state, test, text in (loads(line) for line in file if line.endswith("]\n")):
            states[state][test] = text
    if states["failed"]:
        return {"failed_tests": next(iter(states["failed"].values()))}
    ended = {*states["ran"], *states["skipped"]}
    missed = [test for test in states["defined"] if test not in ended]
    if missed:
        names = ", ".join(missed[:3]) + (" and {} more".format(len(missed) - 3) if missed[3:] else "")
        advice = "Call each test, or rename the file to test_*.py, which pytest runs."
        return {"problem": "the script exited with status 0, but never ran {}. {}".format(names, advice)}
    if states["skipped"] and not states["ran"]:
        return {"skipped": "all its tests were skipped: " + next(iter(states["skipped"].values()))}
    return {}

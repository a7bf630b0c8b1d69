"""The worker for pytest files. It collects, runs the tests that its supervisor picks, and reports each."""

import gc
import os
import re
import sys
import warnings
from typing import Any, ClassVar, Dict, Iterator, List, Optional, Set

import pytest

from . import parameters, unrun
from .channel import Channel, exception_report, unwrapped
from .template import Template
from .typed_paths import TypedPaths
from .values import Properties


def _skipped(report: Any) -> Dict[str, Any]:
    text = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return {"skipped": text[len("Skipped: ") :] if text.startswith("Skipped: ") else text}


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _put_off_collections() -> None:
    """pytest ends with five garbage collections, which take as long as all the rest of a forked check.

    They can fail a session only where warnings are errors. Elsewhere, Python's own at exit will do.
    """
    if hasattr(gc, "freeze") and not any(action == "error" for action, *_ in warnings.filters):
        gc.freeze()


class _Streams:
    """pytest's capture, which is off here, undoes a test's change to the standard streams. So does this."""

    _replaced: ClassVar[List[Any]] = []  # never freed, as a wrapper that is collected closes what it wraps

    def __init__(self) -> None:
        self._first = sys.stdin, sys.stdout, sys.stderr

    def restore(self) -> None:
        present = sys.stdin, sys.stdout, sys.stderr
        self._replaced.extend(stream for stream, first in zip(present, self._first) if stream is not first)
        sys.stdin, sys.stdout, sys.stderr = self._first


class Reporter:
    """A pytest plugin."""

    def __init__(self, channel: Channel, template: Optional[Template]) -> None:
        self._channel = channel
        self._template = template
        self._root = os.getcwd()
        self._files = {os.path.join(self._root, *name.split("/")) for name in channel.task["files"]}
        self._folders = set()
        for path in self._files:
            while path != os.path.dirname(path):
                path = os.path.dirname(path)
                self._folders.add(path)
        self._outcome: Dict[str, Any] = {}
        self._modules: Dict[str, Any] = {}  # the files that pytest searched for test functions
        self._reached: Set[str] = set()  # the paths of all the files that it began to collect
        self._unimported: Set[str] = set()
        self._missed = unrun.MissedImports([self._root, os.environ.get("PYTHONUSERBASE", "")])
        if channel.task["is_project"]:
            sys.meta_path.append(self._missed)
        self._with_tests: Set[str] = set()
        self._called = self._has_failed = False
        self._error: Optional[BaseException] = None

    def _failed(self, error: Optional[BaseException], text: object) -> Dict[str, Any]:
        if error is None:
            return {
                "failure": {"kind": "exception", "type": "Failed", "message": str(text), "asserted": True}
            }
        return exception_report(unwrapped(error), self._channel.task["top"])

    def _ignore(self, path: str) -> Optional[bool]:
        wanted = path in self._files or path in self._folders or os.path.basename(path) == "__init__.py"
        return None if wanted else True

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Any) -> Optional[bool]:
            return self._ignore(str(collection_path))
    else:

        def pytest_ignore_collect(self, path: Any) -> Optional[bool]:  # type: ignore[misc]
            return self._ignore(str(path))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: Any) -> Iterator[None]:
        if early_config.pluginmanager.hasplugin("xdist"):
            args.extend(["-n", "0", "--dist", "no"])  # tests must run in this process, whatever addopts says
        excinfo = (yield).excinfo  # type: ignore[attr-defined]
        if excinfo and excinfo[0].__name__ == "ConftestImportFailure":
            self._channel.send("uncollected", check="", **self._failed(excinfo[1], ""))

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.File) and self._ignore(_path(collector)):
            collector.collect = list  # type: ignore[method-assign]  # testpaths names it, but it is not ours
        else:
            self._channel.send("collecting", check=collector.nodeid)
            self._reached.add(_path(collector))
            if type(collector) is pytest.Module and "*.py" not in collector.config.getini("python_files"):
                self._modules[collector.nodeid] = collector

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: Any) -> None:
        metafunc.parametrize = parameters.with_sets_sorted(metafunc.parametrize)

    def pytest_itemcollected(self, item: Any) -> None:
        self._with_tests.add(item.nodeid.split("::")[0])

    def pytest_exception_interact(self, call: Any) -> None:
        self._error = call.excinfo.value

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            outcome = _skipped(report) if report.skipped else self._failed(self._error, report.longrepr)
            if (
                report.skipped
                or isinstance(self._error, ImportError)
                or "ImportError" in str(report.longrepr)
            ):
                outcome["missing_imports"] = self._missed.behind(
                    outcome.get("skipped") or str(report.longrepr)
                )
            if "::" not in report.nodeid:
                outcome["uncollected"] = len(unrun.written_tests(os.path.join(self._root, report.nodeid)))
            self._unimported.add(report.nodeid)
            self._channel.send("uncollected", check=report.nodeid, **outcome)
        self._error = None

    def _never_collected(self, config: Any) -> Dict[str, Any]:
        """Outcomes for the tests that a missing import kept from pytest, which it does not mention."""
        found = {}
        for name, collector in self._modules.items():
            if name not in self._unimported:
                path, has_tests = _path(collector), name in self._with_tests
                for ending, outcome in unrun.left_undefined(
                    collector.obj, path, has_tests, self._missed
                ).items():
                    found[name + ending] = outcome
        ignored = tuple(os.path.abspath(path) for path in config.getoption("ignore") or ())
        for path in sorted(self._files - self._reached):
            outcome = not path.startswith(ignored) and unrun.ignored_by_conftest(
                path, self._root, self._missed
            )
            if outcome:
                found[os.path.relpath(path, self._root)] = outcome
        return found

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        ours = [
            item for item in session.items if _path(item) in self._files or not os.path.isfile(_path(item))
        ]
        chosen = self._channel.send(
            "collected",
            checks=[item.nodeid for item in ours],
            identities=[parameters.identity(item) for item in ours],
            empty=sorted(set(self._modules) - self._with_tests),
            never=self._never_collected(session.config) if self._channel.task["is_project"] else {},
        )
        forked = None
        if self._template and chosen["fork"]:
            for name in ("lfplugin", "nfplugin"):  # each copy would write a cache that nothing reads
                plugin = session.config.pluginmanager.get_plugin(name)
                if plugin:
                    session.config.pluginmanager.unregister(plugin)
            forked = self._template.serve()
            if forked is not None:
                session.config.add_cleanup(_put_off_collections)
        items = [ours[index] for index in (chosen["run"] if forked is None else [forked])]
        streams = _Streams()
        for position, item in enumerate(items, 1):
            self._outcome, self._called, self._has_failed = {}, False, False
            self._channel.send("start")
            earlier = getattr(item, "user_properties", [])  # pytest before 3.5 has none
            item.user_properties = properties = Properties(earlier)
            following = items[position] if position < len(items) else None
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if not (self._outcome or self._called or self._has_failed):
                self._outcome = {"problem": "pytest did not call the test; look at its addopts and plugins"}
            self._outcome.update(values=properties.recorded.values, value_notes=properties.notes)
            self._channel.finish(changed=self._channel.changed_variables(), **self._outcome)
            streams.restore()
        # The tests' own failures have been reported, so any exit status but 0 will be a further failure.
        session.testsfailed = int(bool(session.shouldfail))
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        yield
        self._error = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._on_failure(report)
        elif hasattr(report, "context") or self._outcome:
            return  # a subtest speaks only by failing, and a teardown cannot take an outcome back
        elif report.skipped and str(getattr(report, "wasxfail", "")).startswith("[NOTRUN]"):
            self._outcome = {"skipped": "xfail " + report.wasxfail}
        elif report.skipped and hasattr(report, "wasxfail"):
            self._outcome = dict(self._failed(self._error, report.wasxfail), xfail=True)
        elif report.skipped and not self._called:
            self._outcome = _skipped(report)
            self._outcome["missing_imports"] = self._missed.behind(self._outcome["skipped"])
        elif report.when == "call":
            self._called = True

    def _on_failure(self, report: Any) -> None:
        """Each failure is sent at once, so that a crash in the teardown cannot hide it."""
        sums_up_subtests = self._has_failed and report.when == "call" and self._error is None
        if str(report.longrepr).startswith(("[XPASS(strict)]", "Unexpected success")):
            self._outcome = {"xfail": True}
        elif not sums_up_subtests:
            self._has_failed = True
            self._channel.send("failed", **self._failed(self._error, report.longrepr))


def main(read_fd: str, write_fd: str, *control: str) -> None:
    channel = Channel(read_fd, write_fd)
    template = Template(channel, *control) if control else None
    root = os.getcwd()
    sys.path.insert(0, root)  # as `python -m pytest` does
    typed = channel.task["arguments"]  # the user's go first, so that ours win
    arguments = [*typed, "-qq", "--tb=no", "-rN", "--capture=no", "--maxfail=0"]
    if not re.match(r"[12]\.|3\.[0-4]\.", pytest.__version__):  # the option came in 3.5
        arguments += ["--rootdir", root]
    targets = [os.path.normpath(os.path.join(root, target)) for target in channel.task["targets"]]
    sys.argv = ["pytest", *arguments, "--confcutdir", channel.task["top"], *targets]
    narrowing = [TypedPaths(targets, channel.task["files"])] if typed else []
    status = pytest.main(sys.argv[1:], plugins=[Reporter(channel, template), *narrowing])
    if template and hasattr(gc, "unfreeze"):
        gc.unfreeze()
    sys.exit(status)

"""The job that the agent is given, and the observations that it sends back."""

import json
from collections import deque
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from repro_matrix import agent
from repro_matrix.agent import emulation
from repro_matrix.backends.job_commands import command_entries, output_rules, own_files
from repro_matrix.backends.prepared import Launch, PreparedEnvironment
from repro_matrix.devices.setup import DeviceSetup, without_gpus
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.packages.lockfile import TOOLING
from repro_matrix.results.observation import Emulation, Failure, Frame, Observation, Value, Warned
from repro_matrix.results.output import output_failures, warning_failure
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.outline import imported_tests

AGENT = "_repro_agent"
CHECKOUT = "checkout"
PROBE_TIMEOUT = 300.0
SLACK = 120.0
"""Seconds beyond a check's deadline before a silent agent is given up on."""
THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
KEEP_ASSERTS = {"PYTHONOPTIMIZE": ""}

Event = dict[str, Any]


@dataclass(frozen=True)
class Assignment:
    """A case, and which of its checks to run."""

    case: Case
    only: Sequence[str] = ()
    omit: Sequence[str] = ()
    warm: bool = False
    """Whether its checks may be forked from a process that has imported their file."""


@dataclass(frozen=True)
class Installed:
    """What the agent found inside the environment."""

    python: str
    packages: Mapping[str, str]
    conda: Mapping[str, str] = field(default_factory=dict)
    tooling: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By package: the addresses in its metadata, by label."""
    left_out: Sequence[str] = ()
    """Those of `packages` that are only placeholders."""

    @classmethod
    def from_event(cls, event: Event) -> "Installed":
        return cls(*(event[name] for name in ("python", "packages", "conda", "tooling", "links", "left_out")))

    def versions(self, environment: Environment) -> dict[str, str]:
        """Python distributions, and the conda packages that were asked for by name."""
        asked = {r.name: self.conda[r.name] for r in environment.conda if r.name in self.conda}
        return dict(sorted({**asked, **self.packages}.items()))


def launch_for(environment: Environment, setup: DeviceSetup, files: Mapping[str, bytes | Path]) -> Launch:
    for name, folder in environment.data.items():
        if not folder.is_dir():
            raise ConfigError(
                f"{environment.place}: its data '{name}' is not a folder: {folder}. Correct the path."
            )
    limits = environment.limits
    # A CPU quota does not change the count that thread pools size themselves by.
    threads = dict.fromkeys(THREAD_POOLS, str(max(1, int(limits.cpus)))) if limits.cpus else {}
    env = setup.over(threads | dict(environment.env))
    own = {f"{AGENT}/{path.name}": path for path in Path(agent.__file__).parent.glob("*.py")}
    if setup.emulator:
        own |= {f"{emulation.FOLDER}/{path.name}": path for path in setup.emulator.iterdir()}
    return Launch({**own, **files}, env, limits, environment.network, environment.data, setup.gpus)


def _copy(sources: Sequence[str], root: Path, cwd: str = ".", empty_folders: Sequence[str] = ()) -> Event:
    """How to make the folder that a check runs in. Later sources are laid over earlier ones."""
    top = root.resolve().name or "case"  # kept, since it may be a package's name
    return {"sources": sources, "top": top, "cwd": cwd, "empty_folders": empty_folders, "beside": {}}


def _probe_entry() -> Event:
    entry = {"copy": _copy(["probe"], Path("probe")), "timeout": PROBE_TIMEOUT, "env": KEEP_ASSERTS}
    return entry | {"only": (), "omit": (), "output_rules": {}}


def built_into(files: Collection[str], project: Path | None) -> dict[str, Path]:
    """What the project's build added to its packages. Tests may import those from the checkout's copy."""
    sites = project.glob("lib/*/site-packages") if project else ()
    own = set(files)
    tops = {name.partition("/")[0] for name in own}
    built = {path.relative_to(site): path for site in sites for path in site.glob("*/**/*")}
    return {
        name.as_posix(): path
        for name, path in built.items()
        if name.parts[0] in tops and name.as_posix() not in own and path.is_file() and path.suffix != ".pyc"
    }


def _below(folder: str, files: Mapping[str, Path]) -> dict[str, Path]:
    return {f"{folder}/{name}": path for name, path in files.items()}


def _lay_out(
    case: Case, source: str, environment: Environment, built: Path | None
) -> tuple[dict[str, Path], Event, Event]:
    """Return a case's files in the job, the copy for its scripts and tests, and that for its commands."""
    files = _below(source, {name: case.root / name for name in case.files})
    if case.project:
        files |= _below(source, built_into(case.files, built))
    copy = _copy([source], case.root, case.folder.relative_to(case.root).as_posix(), case.empty_folders)
    project = environment.project
    if not (project and case.settings.commands) or case.project:
        return files, copy, copy
    files |= _below(CHECKOUT, {name: project.root / name for name in project.files})
    files |= _below(CHECKOUT, built_into(project.files, built))
    files |= _below(f"{source}-own", own_files(case))
    folders = [case.root / name for name in case.empty_folders]
    empty = [path.relative_to(case.folder).as_posix() for path in folders if case.folder in path.parents]
    beside = {}
    for number, sibling in enumerate(environment.siblings):
        beside[sibling.root.name] = folder = f"{CHECKOUT}-{number}"
        files |= _below(folder, {name: sibling.root / name for name in sibling.files})
    in_project = _copy([CHECKOUT, f"{source}-own"], project.root, empty_folders=empty)
    return files, copy, in_project | {"beside": beside}


def run_agent(
    prepared: PreparedEnvironment,
    environment: Environment,
    setup: DeviceSetup,
    work: Sequence[Assignment],
    orders: deque[bytes] | None = None,
) -> Generator[Event, None, None]:
    """The agent's events: what is installed, the probe's outcome if there is a probe, then the work's.

    With `orders`, it runs the candidates that are added there in the place of the one case's script.
    """
    files: dict[str, bytes | Path] = {"probe/probe.py": setup.probe.encode()}
    cases: list[Event] = []
    for number, assignment in enumerate(work):
        case, settings = assignment.case, assignment.case.settings
        needed, copy, copy_for_commands = _lay_out(case, f"cases/{number}", environment, prepared.project)
        files |= needed
        cases.append(
            {
                "id": case.id,
                "copy": copy,
                "timeout": settings.timeout or environment.limits.timeout,
                "env": setup.over({**environment.env, **settings.env}),
                "only": assignment.only,
                "omit": assignment.omit,
                "scripts": case.scripts,
                "commands": command_entries(case, environment, setup, copy_for_commands),
                "output_rules": output_rules(case),
                "tests": case.tests,
                "helpers": [] if case.project else imported_tests(case),
                "targets": case.targets,
                "pytest_arguments": case.pytest_arguments,
                "artifacts": case.artifacts,
                "is_project": bool(case.project),
                "isolation": settings.isolation,
                "warm": assignment.warm,
            }
        )
    job = {
        "cases": cases,
        "probe": _probe_entry() if setup.probe else None,
        "emulator": bool(setup.emulator),
        "tooling": TOOLING,
        "memory": environment.limits.memory,
        "in_container": prepared.features.limits_memory,
        "sees_machine": not prepared.features.hides_files,
        "fresh_home": not prepared.features.keeps_variables,
        "list_imports": prepared.lists_imports,
        "after_import": setup.after_import,
        "guarded": setup.guarded,
        "takes_orders": orders is not None,
    }
    launch = launch_for(environment, setup, files | {"job.json": json.dumps(job).encode()})
    launch = replace(launch, input=orders)
    silence = max([PROBE_TIMEOUT, *(case["timeout"] for case in cases)]) + SLACK
    with closing(prepared.stream(launch, [AGENT, "supervisor", "job.json"], silence)) as lines:
        for line in lines:
            if line.startswith(b'{"'):  # a .pth file may print as Python starts
                try:
                    yield json.loads(line)
                except ValueError as error:
                    raise BrokenError(f"the agent's report is garbled: {line[:200]!r}") from error


def installed_in(prepared: PreparedEnvironment, environment: Environment) -> Installed:
    """Start the agent only to ask what is installed."""
    setup = replace(without_gpus(Device("cpu", "cpu"), ()), probe="")
    with closing(run_agent(prepared, environment, setup, ())) as events:
        for event in events:
            return Installed.from_event(event)
    raise BrokenError(f"{prepared.python} did not run the agent. It must be a Python, 3.6 or newer.")


def _text(text: str | None) -> str | None:
    """A message may hold lone surrogates, which no file or terminal can take."""
    return text and text.encode("utf-8", "backslashreplace").decode()


def _failure(seen: Event) -> Failure:
    return replace(Failure(**seen), message=_text(seen["message"]) or "")


def _warned(seen: Event) -> Warned:
    return Warned(seen["category"], _text(seen["message"]) or "", seen["module"])


def _failures(outcome: Event) -> list[Failure]:
    """The check's own come first, and then what was wrong with its output."""
    own = [outcome["failure"], *outcome.get("later", ())] if outcome.get("failure") else []
    failures = list(map(_failure, own))
    if outcome.get("problem") is None:
        failures += output_failures(
            outcome.get("missing", ()), outcome.get("unwanted", {}), outcome.get("printed", "")
        )
        failures += [warning_failure(_warned(w)) for w in outcome.get("warnings", ()) if w["is_forbidden"]]
    return failures


def observation_from(case: str, check: str, outcome: Event) -> Observation:
    failures = _failures(outcome)
    failure = failures[0] if failures else None
    problem = _text(outcome.get("problem"))
    if outcome.get("changed") and not outcome.get("failure") and outcome.get("skipped") is None:
        now = ", ".join(f"{name} to '{value}'" for name, value in outcome["changed"].items())
        problem = f"the check changed {now}, so it may not have run on this cell's device"
    journal = outcome.get("emulation")
    return Observation(
        case,
        _text(check) or "",
        failure,
        None if failure and not outcome.get("failure") else _text(outcome.get("skipped")),
        problem,
        bool(outcome.get("xfail")),
        tuple(outcome.get("notes", ())),
        _text("\n".join(filter(None, [outcome.get("output"), outcome.get("traceback")]))) or "",
        round(outcome.get("seconds", 0.0), 3),
        Emulation.from_journal(journal) if journal else None,
        values={
            _text(name) or "": Value(tuple(value["shape"]), tuple(value["numbers"]))
            for name, value in outcome.get("values", {}).items()
        },
        forked=bool(outcome.get("forked")),
        later_failures=tuple(failures[1:]),
        missing_program=outcome.get("missing_program"),
        missing_imports=tuple(outcome.get("missing_imports", ())),
        uncollected=outcome.get("uncollected", 0),
        printed=outcome.get("printed", ""),
        printed_is_cut=bool(outcome.get("printed_is_cut")),
        warnings=tuple(map(_warned, outcome.get("warnings", ()))),
        frames=tuple(
            Frame(_text(path) or "", line, function, _text(source) or "")
            for path, line, function, source in outcome.get("frames", ())
        ),
    )

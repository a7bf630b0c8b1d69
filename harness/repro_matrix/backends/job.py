"""The job that the agent is given, and the observations that it sends back."""

import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from repro_matrix import agent
from repro_matrix.agent import emulation
from repro_matrix.backends.prepared import Launch, PreparedEnvironment
from repro_matrix.devices.setup import DeviceSetup, without_gpus
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.packages.lockfile import TOOLING
from repro_matrix.results.observation import Emulation, Failure, Observation, Value
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.outline import imported_tests

AGENT = "_repro_agent"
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

    @classmethod
    def from_event(cls, event: Event) -> "Installed":
        return cls(event["python"], event["packages"], event["conda"], event["tooling"], event["links"])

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


def _entry(source: str, timeout: float, **fields: Any) -> Event:
    defaults = {"top": "probe", "cwd": ".", "env": {}, "only": (), "omit": (), "empty_folders": ()}
    return defaults | {"source": source, "timeout": timeout} | fields


def _built_into(case: Case, project: Path | None) -> dict[str, Path]:
    """What the project's build added to its packages. Tests may import those from the checkout's copy."""
    sites = project.glob("lib/*/site-packages") if project and case.project else ()
    own = set(case.files)
    tops = {name.partition("/")[0] for name in own}
    built = {path.relative_to(site): path for site in sites for path in site.glob("*/**/*")}
    return {
        name.as_posix(): path
        for name, path in built.items()
        if name.parts[0] in tops and name.as_posix() not in own and path.is_file() and path.suffix != ".pyc"
    }


def run_agent(
    prepared: PreparedEnvironment, environment: Environment, setup: DeviceSetup, work: Sequence[Assignment]
) -> Generator[Event, None, None]:
    """The agent's events: what is installed, the probe's outcome if there is a probe, then the work's."""
    files: dict[str, bytes | Path] = {"probe/probe.py": setup.probe.encode()}
    cases = []
    for number, assignment in enumerate(work):
        case, settings = assignment.case, assignment.case.settings
        files |= {f"cases/{number}/{name}": case.root / name for name in case.files}
        files |= {
            f"cases/{number}/{name}": path for name, path in _built_into(case, prepared.project).items()
        }
        cases.append(
            _entry(
                f"cases/{number}",
                settings.timeout or environment.limits.timeout,
                id=case.id,
                top=case.root.resolve().name or "case",  # kept, since it may be a package's name
                cwd=case.folder.relative_to(case.root).as_posix(),
                env=setup.over({**environment.env, **settings.env}),
                only=assignment.only,
                omit=assignment.omit,
                scripts=case.scripts,
                tests=case.tests,
                helpers=[] if case.project else imported_tests(case),
                targets=case.targets,
                empty_folders=case.empty_folders,
                is_project=bool(case.project),
                isolation=settings.isolation,
                warm=assignment.warm,
            )
        )
    job = {
        "cases": cases,
        "probe": _entry("probe", PROBE_TIMEOUT, env=KEEP_ASSERTS) if setup.probe else None,
        "emulator": bool(setup.emulator),
        "tooling": TOOLING,
        "memory": environment.limits.memory,
        "in_container": prepared.features.limits_memory,
        "fresh_home": not prepared.features.keeps_variables,
        "list_imports": prepared.lists_imports,
        "after_import": setup.after_import,
        "guarded": setup.guarded,
    }
    launch = launch_for(environment, setup, files | {"job.json": json.dumps(job).encode()})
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


def observation_from(case: str, check: str, outcome: Event) -> Observation:
    failure = _failure(outcome["failure"]) if outcome.get("failure") else None
    problem = _text(outcome.get("problem"))
    if outcome.get("changed") and not failure and outcome.get("skipped") is None:
        now = ", ".join(f"{name} to '{value}'" for name, value in outcome["changed"].items())
        problem = f"the check changed {now}, so it may not have run on this cell's device"
    journal = outcome.get("emulation")
    return Observation(
        case,
        _text(check) or "",
        failure,
        _text(outcome.get("skipped")),
        problem,
        bool(outcome.get("xfail")),
        tuple(outcome.get("notes", ())),
        _text("\n".join(filter(None, [outcome.get("output"), outcome.get("traceback")]))) or "",
        round(outcome.get("seconds", 0.0), 3),
        Emulation(bool(journal["skip"]), tuple(journal["read"]), tuple(journal["gap"])) if journal else None,
        values={
            _text(name) or "": Value(tuple(value["shape"]), tuple(value["numbers"]))
            for name, value in outcome.get("values", {}).items()
        },
        forked=bool(outcome.get("forked")),
        later_failures=tuple(map(_failure, outcome.get("later", ()))) if failure else (),
    )

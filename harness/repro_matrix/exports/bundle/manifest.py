"""The shape of a bundle's manifest.json. It has no place for an index, a host's folder or an option.

Bundles that were written must open in every later release. So a new key is optional, and any other change
is a new version.
"""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from repro_matrix.errors import ConfigError
from repro_matrix.packages.lockfile import Commit, Lock, Sha256, Timestamp, Word
from repro_matrix.results.observation import FailureKind
from repro_matrix.results.verdict import Verdict
from repro_matrix.spec.case import CaseModel
from repro_matrix.spec.cell import Resolution
from repro_matrix.spec.device import MAX_COUNT, DeviceKind
from repro_matrix.spec.document import Items, Model, Name, Variables, matching
from repro_matrix.spec.matrix_schema import AptPackage, Image
from repro_matrix.system.machine import Platform

VERSION = 1
MAX_LAYERS = 125
ASK_AGAIN = "Ask its sender to export it again."


def _line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError(f"{text!r} holds a control character.")
    return text


def _inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")) or re.search(r"\\|^[A-Za-z]:", path):
        raise ValueError(f"'{path}' is not a plain path inside the case.")
    return path


Line = Annotated[str, AfterValidator(_line)]
Inside = Annotated[Line, AfterValidator(_inside)]
Folder = Annotated[Inside, matching("[^/]+", "a folder's name")]
Bytes = Annotated[int, Field(gt=0, lt=2**60)]
Capability = Annotated[str, matching(r"[1-9]\d?\.\d", "a compute capability")]


class Machine(Model):
    """What could change an outcome, and nothing that says whose machine it was."""

    architecture: Platform
    cpu: Line | None = None
    cores: int | None = None
    kernel: Line | None = None
    runtime: Line
    engine: Line | None = None
    tool: Line


class SavedCase(Model):
    id: Line
    top: Folder
    """The name of the folder that holds `files`. It may be a package's."""
    folder: Inside | None = None
    """Below `top`, where cases share a conftest.py."""
    files: Items[Inside]
    executable: Items[Inside] = Field(default_factory=list)
    scripts: Items[Inside] = Field(default_factory=list)
    tests: Items[Inside] = Field(default_factory=list)
    settings: CaseModel = Field(default_factory=CaseModel)
    project: Items[Name] = Field(default_factory=list)
    """If it is a project's own suite: the environments that install that project."""
    targets: Items[Inside] | None = None
    """For such a suite: the folders that pytest is told to collect."""

    @model_validator(mode="after")
    def _holds_its_checks(self) -> Self:
        if not (self.scripts or self.tests or self.settings.commands):
            raise ValueError("this case has no checks.")
        files = set(self.files)
        for check in (*self.scripts, *self.tests):
            if "/".join(filter(None, [self.folder, check])) not in files:
                raise ValueError(f"the check '{check}' is not among its files.")
        return self


class SavedFiles(Model):
    files: Items[Inside]
    executable: Items[Inside] = Field(default_factory=list)


class SavedProject(SavedFiles):
    top: Folder
    tagged: Word | Literal[""] = ""
    commit: Commit | None = None
    date: Timestamp | None = None


class SavedFailure(Model):
    kind: FailureKind
    message: str = ""
    type: str | None = None
    module: str | None = None
    signal: str | None = None
    status: int | None = None
    asserted: bool = False
    asserted_at: str | None = None
    assertion: str | None = None


class SavedResult(Model):
    case: Line
    check: str
    verdict: Verdict
    failure: SavedFailure | None = None


class SavedDevice(Model):
    name: Name
    kind: DeviceKind
    count: Annotated[int, Field(ge=0, le=MAX_COUNT)]
    emulated: bool = False
    memory: Bytes | None = None
    capability: Capability | None = None

    @model_validator(mode="after")
    def _can_exist(self) -> Self:
        if self.emulated and (self.kind != "cuda" or not self.count):
            raise ValueError("only CUDA devices can be emulated.")
        return self


class SavedGpu(Model):
    name: Line
    memory: Bytes | None = None
    capability: Capability | None = None


class SavedCell(Model):
    device: SavedDevice
    gpus: Items[SavedGpu] = Field(default_factory=list)
    results: Annotated[Items[SavedResult], Field(min_length=1)]


class SavedRequest(Model):
    name: Line
    version: Line
    marker: Line = ""
    addressed: bool = False
    """If so, `version` is only its name in the cell's id, and the lock says which of `sources` it is."""


class SavedLimits(Model):
    memory: Annotated[Bytes, Field(ge=32 * 2**20)]
    cpus: Annotated[float, Field(ge=0.01, le=4096)] | None = None
    shm: Bytes
    timeout: Annotated[float, Field(gt=0, lt=10**9)]


class SavedImage(Model):
    layers: Annotated[Items[Sha256], Field(min_length=1, max_length=MAX_LAYERS)]
    env: Variables = Field(default_factory=dict)
    project: SavedFiles | None = None
    """The environment's project as it was installed, since building it would need a network."""

    @model_validator(mode="after")
    def _is_a_prefix(self) -> Self:
        if self.project and not any(re.match(r"lib/[^/]+/site-packages/", f) for f in self.project.files):
            raise ValueError("its project has nothing in site-packages.")
        return self


class Used(Model):
    """What it had there, and a bundle cannot grant itself."""

    index: bool = False
    network: bool = False
    data: Items[Name] = Field(default_factory=list)


class Found(Model):
    """What was installed where it ran."""

    python: Line
    packages: dict[Line, Line]
    base: Line | None = None
    apt: dict[Line, Line] = Field(default_factory=dict)


class SavedEnvironment(Model):
    name: Name
    python: Line
    packages: Items[SavedRequest] = Field(default_factory=list)
    conda: Items[SavedRequest] = Field(default_factory=list)
    axes: Items[Line] = Field(default_factory=list)
    apt: Items[AptPackage] = Field(default_factory=list)
    base: Image | None = None
    env: Variables = Field(default_factory=dict)
    limits: SavedLimits
    used: Used = Field(default_factory=Used)
    resolution: Resolution = "highest"
    projects: Items[Annotated[int, Field(ge=0)]] = Field(default_factory=list)
    """The numbers of its project and that project's siblings."""
    lock: Lock
    found: Found
    image: SavedImage | None = None
    cells: Annotated[Items[SavedCell], Field(min_length=1)]

    @model_validator(mode="after")
    def _lock_is_usable(self) -> Self:
        python = self.lock.conda.get("python")
        if not python or python.version.split(".")[:2] != self.lock.python.split(".")[:2]:
            raise ValueError(f"its lock does not list Python {self.lock.python} under conda.")
        return self


class Manifest(Model):
    version: Literal[1]
    machine: Machine
    checks: Items[str] = Field(default_factory=list)
    """The `--check` globs."""
    cases: Annotated[Items[SavedCase], Field(min_length=1)]
    environments: Annotated[Items[SavedEnvironment], Field(min_length=1)]
    emulator: Items[Name] = Field(default_factory=list)
    """The names of its libraries."""
    projects: Items[SavedProject] = Field(default_factory=list)
    sources: dict[Sha256, Folder] = Field(default_factory=dict)
    """By hash: the file of each package that came from git, a URL or a path."""

    @property
    def offline(self) -> bool:
        return any(environment.image for environment in self.environments)

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        ids = {case.id for case in self.cases}
        if len(ids) < len(self.cases):
            raise ValueError("two cases have the same id.")
        if self.offline and not all(environment.image for environment in self.environments):
            raise ValueError("only some environments have an image.")
        for environment in self.environments:
            if any(number >= len(self.projects) for number in environment.projects):
                raise ValueError(f"the project of {environment.name} is not listed.")
            for name, package in {**(environment.lock.tooling or {}), **environment.lock.packages}.items():
                if package.is_addressed and package.sha256[0] not in self.sources:
                    raise ValueError(f"it lacks the files of {name}, which is on no index.")
        for result in (r for e in self.environments for cell in e.cells for r in cell.results):
            if result.case not in ids:
                raise ValueError(f"a result is of the case '{result.case}', which is not listed.")
        return self


def explain(invalid: ValidationError) -> str:
    problem = invalid.errors()[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    said = problem["msg"].removeprefix("Value error, ").replace("Field required", "is missing")
    return ": ".join(filter(None, [place.removeprefix("."), said[:500].rstrip(".")]))


def parse_manifest(text: bytes, place: str) -> Manifest:
    try:
        data: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{place}: is not JSON: {error}. {ASK_AGAIN}") from error
    version = data.get("version") if isinstance(data, dict) else None
    # Checked first: a later format will have keys that this release would call misspelt.
    if isinstance(version, int) and version > VERSION:
        raise ConfigError(
            f"{place}: is in format {version}, and this release reads {VERSION} only. Upgrade repro-matrix."
        )
    try:
        return Manifest.model_validate(data)
    except ValidationError as invalid:
        raise ConfigError(f"{place}: {explain(invalid)}. {ASK_AGAIN}") from invalid

"""Reads matrix.yaml and expands its axes into cells."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from repro_matrix.agent.names import glob_matches
from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.spec.cell import RESOLUTION_AXIS, Cell, Environment, Resolution, parse_as_of
from repro_matrix.spec.checkout import Checkout, extra_names, read_checkout
from repro_matrix.spec.device import Device, built_in_device, find_device
from repro_matrix.spec.document import Document
from repro_matrix.spec.git_source import GitSource
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.matrix_schema import EnvironmentModel, GitProjectModel, MatrixModel
from repro_matrix.spec.request import Request, conda_request, matrix_request, python_request
from repro_matrix.spec.requirements import read_requirements
from repro_matrix.spec.selector import Selector
from repro_matrix.spec.yaml_text import Location, Node

MAX_CELLS = 100_000
MAX_PACKAGES = 5_000_000
"""Over all cells."""
MAX_COMPARISONS = 2_000_000
"""Cells times the values that `exclude` and the longest profile are written with."""


@dataclass(frozen=True)
class Matrix:
    path: Path
    cells: tuple[Cell, ...]
    """Before `exclude`."""
    devices: Mapping[str, Device]
    exclude: Sequence[Selector]
    profiles: Mapping[str, Sequence[Selector]]
    cases: Mapping[Path, str]
    """Each `cases` entry, with the place where it is written."""
    names_cases: bool = False

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")


@dataclass(frozen=True)
class _Choices:
    section: str
    requests: list[Request]
    is_axis: bool


@dataclass
class _Shared:
    """What the environments of one matrix share: its limits, and the files that several of them name."""

    cells: int = 0
    packages: int = 0
    requirements: dict[str, list[Request]] = field(default_factory=dict)
    projects: dict[str, Checkout] = field(default_factory=dict)


def read_matrix(path: Path) -> Matrix:
    if path.is_dir():
        path = path / "matrix.yaml"
    if not path.exists():
        advice = "Run this where the matrix is, name it with -f, or use `repro try`, which needs none."
        raise ConfigError(f"{path}: no such file. {advice}")
    with within_limits(path):
        return _matrix_of(Document.read(path))


def _matrix_of(document: Document) -> Matrix:
    path, shared = document.path, _Shared()
    model = document.validate(MatrixModel)
    devices = dict(_custom_devices(document, model))
    cells: list[Cell] = []
    for name, environment in model.environments.items():
        cells += _Expander(document, name, environment, shared).cells(devices)
    _check_comparisons(document, len(cells))
    _check_names(document, ("exclude",), model.exclude, model)
    for name, selectors in model.profiles.items():
        _check_names(document, ("profiles", name), selectors, model)
    cases = {path.parent / entry: document.place("cases", i) for i, entry in enumerate(model.cases)}
    return Matrix(
        path, tuple(cells), devices, model.exclude, model.profiles, cases, "cases" in model.model_fields_set
    )


def _parts(node: Node | None) -> dict[str, Node]:
    return node.value if node and isinstance(node.value, dict) else {}


def _check_comparisons(document: Document, cells: int) -> None:
    """Every cell is compared with every selector."""
    top = _parts(document.root)
    values = max((profile.size for profile in _parts(top.get("profiles")).values()), default=0)
    values += top["exclude"].size if "exclude" in top else 0
    if cells * values > MAX_COMPARISONS:
        raise ConfigError(
            f"{document.path}: {cells:,} cells times {values:,} values under `exclude` and `profiles` is "
            f"over the limit of {MAX_COMPARISONS:,}. Write ranges of versions, or split the matrix."
        )


def _custom_devices(document: Document, model: MatrixModel) -> Iterator[tuple[str, Device]]:
    for name, device in model.devices.items():
        if built_in_device(name):
            problem = "this name is built in. Choose another."
        elif device.emulated and (device.kind != "cuda" or not device.count):
            problem = "only CUDA devices can be emulated. Write `kind: cuda` and a count of 1 or more."
        elif device.kind == "cpu" and (not device.count or device.memory or device.capability):
            problem = "a CPU takes only a count, of 1 or more. For memory, use the environment's `limits`."
        elif device.kind == "rocm" and device.capability:
            problem = "only CUDA devices have a capability. Remove it."
        else:
            yield name, Device(name, **dict(device))
            continue
        raise document.error(("devices", name), problem)


def _check_names(document: Document, at: Location, selectors: Sequence[Selector], model: MatrixModel) -> None:
    """A misspelt name would quietly select nothing."""
    for position, selector in enumerate(selectors):
        for glob in selector.environment or ():
            if glob not in model.environments and not any(glob_matches(glob, e) for e in model.environments):
                message = f"no environment is named '{glob}'. {did_you_mean(glob, model.environments)}"
                raise document.error((*at, position, "environment"), message)
        check_device_names(document, (*at, position), selector, list(model.devices))


def check_device_names(document: Document, at: Location, selector: Selector, custom: Sequence[str]) -> None:
    for name in (device.name for device in selector.device or ()):
        if name and name not in custom and not set(name) & set("*?"):
            try:
                find_device(name, dict.fromkeys(custom, Device("", "cpu")))
            except ValueError as error:
                raise document.error((*at, "device"), str(error)) from error


def _repositories(document: Document, at: Location, project: GitProjectModel) -> tuple[GitSource, ...]:
    """The project, and then its siblings."""
    written = [(at, project), *(((*at, "siblings", i), each) for i, each in enumerate(project.siblings))]
    sources: dict[str, GitSource] = {}
    for location, model in written:
        extras, place = extra_names(model.extras), document.place(*location)
        source = GitSource(model.git, model.rev, extras, model.folder or "", document.path.parent, place)
        if source.name in sources:
            problem = f"two repositories would be in the folder '{source.name}'. Give one a `folder`."
            raise document.error(location, problem)
        sources[source.name] = source
    first, *siblings = sources.values()
    return (replace(first, without=tuple(sorted(set(map(canonicalize_name, project.without))))), *siblings)


class _Expander:
    """The cells of one entry under `environments`."""

    def __init__(self, document: Document, name: str, model: EnvironmentModel, shared: _Shared) -> None:
        self._document = document
        self._name = name
        self._model = model
        self._at = ("environments", name)
        self._folder = document.path.parent
        self._shared = shared
        self._project = None
        self._repositories: tuple[GitSource, ...] = ()
        if isinstance(model.project, GitProjectModel):
            self._repositories = _repositories(document, (*self._at, "project"), model.project)
        elif model.project is not None:
            place = self._place("project")
            if model.project not in shared.projects:
                shared.projects[model.project] = read_checkout(model.project, document.path, place)
            self._project = replace(shared.projects[model.project], place=place)

    def _place(self, *location: str | int) -> str:
        return self._document.place(*self._at, *location)

    def _listed(self) -> list[Request]:
        name, known = self._model.requirements, self._shared.requirements
        if name and name not in known:
            known[name] = read_requirements(self._folder / name, self._document.path)
        return known[name] if name else []

    def _count(self, cells: int, packages_each: int) -> None:
        """Refuse the cells before they are made, if they take the matrix past a limit."""
        self._shared.cells += cells
        self._shared.packages += cells * packages_each
        if self._shared.cells > MAX_CELLS:
            raise ConfigError(f"{self._place()}: the matrix has over {MAX_CELLS:,} cells. Shorten its lists.")
        if self._shared.packages > MAX_PACKAGES:
            passed = f"the matrix's cells name over {MAX_PACKAGES:,} packages in all"
            raise ConfigError(f"{self._place()}: {passed}. Shorten its lists, or split the matrix.")

    def cells(self, custom: Mapping[str, Device]) -> list[Cell]:
        devices, choices, listed = self._devices(custom), self._all_choices(), self._listed()
        resolutions = self._model.resolution
        if len(set(resolutions)) < len(resolutions):
            raise ConfigError(f"{self._place('resolution')}: a value is listed twice. Keep one.")
        combinations = math.prod(len(c.requests) for c in choices) * len(resolutions)
        self._count(combinations * len(devices), len(choices) + len(listed))
        environments = (
            self._environment(choices, chosen, listed, resolution)
            for chosen in itertools.product(*(c.requests for c in choices))
            for resolution in resolutions
        )
        return [Cell(environment, device) for environment in environments for device in devices]

    def _devices(self, custom: Mapping[str, Device]) -> list[Device]:
        devices: dict[str, Device] = {}
        for position, name in enumerate(self._model.devices):
            if name in devices:
                raise ConfigError(f"{self._place('devices', position)}: '{name}' is listed twice. Keep one.")
            try:
                devices[name] = find_device(name, custom)
            except ValueError as error:
                raise ConfigError(f"{self._place('devices', position)}: {error}") from error
        return list(devices.values())

    def _all_choices(self) -> list[_Choices]:
        model = self._model
        choices = [self._choices(("python",), model.python, lambda _, text, at: python_request(text, at))]
        package = partial(matrix_request, matrix=self._document.path)
        choices += [self._choices(("packages", k), v, package) for k, v in model.packages.items()]
        choices += [self._choices(("conda", k), v, conda_request) for k, v in model.conda.items()]
        seen: set[str] = set()
        for request in (choice.requests[0] for choice in choices):
            if request.name == "python" and seen:
                raise request.error("set Python with the environment's own `python` key.")
            if request.name in seen:
                raise request.error(f"duplicate package: {request.name} is already listed. Keep one.")
            seen.add(request.name)
        return choices

    def _choices(
        self, at: tuple[str, ...], texts: list[str], parse: Callable[[str, str, str], Request]
    ) -> _Choices:
        requests = [parse(at[-1], text, self._place(*at, i)) for i, text in enumerate(texts)]
        seen: dict[str, Request] = {}
        for request in requests:
            earlier = seen.get(request.label)
            if earlier and request.address and request.address != earlier.address:  # such as a fork's main
                request = replace(request, text=f"{request.text}-{request.address.key[:6]}")
            if request.label in seen:
                raise request.error(f"'{request.text}' is listed twice. Keep one.")
            seen[request.label] = request
        return _Choices(at[0], list(seen.values()), self._is_list(*at))

    def _is_list(self, *at: str) -> bool:
        return self._place(*at, 0) != self._place(*at)

    def _forced(self, packages: Sequence[Request]) -> tuple[str, ...]:
        pinned = [request.name for request in packages if request.kind != "range"]
        names = tuple(map(canonicalize_name, self._model.force))
        for position, name in enumerate(names):
            if name not in pinned:
                advice = f"Pin it under `packages`. {did_you_mean(name, pinned)}"
                raise ConfigError(f"{self._place('force', position)}: '{name}' is not pinned. {advice}")
        return names

    def _environment(
        self,
        choices: list[_Choices],
        chosen: tuple[Request, ...],
        listed: list[Request],
        resolution: Resolution,
    ) -> Environment:
        model = self._model
        picks = list(zip(choices, chosen, strict=True))
        named = {request.name for request in chosen}
        packages = [request for choice, request in picks if choice.section == "packages"]
        packages += [request for request in listed if request.name not in named]
        conda = tuple(request for choice, request in picks if choice.section == "conda")
        axes = [request.name for choice, request in picks if choice.is_axis]
        return Environment(
            name=self._name,
            axes=(*axes, RESOLUTION_AXIS) if self._is_list("resolution") else tuple(axes),
            resolution=resolution,
            python=chosen[0],
            packages=tuple(packages),
            conda=conda,
            index=tuple(model.index),
            as_of=model.as_of and parse_as_of(model.as_of, (*packages, *conda), self._place("as_of")),
            force=self._forced(packages),
            apt=tuple(sorted(set(model.apt))),
            base=model.base,
            env=model.env,
            network=model.network,
            limits=model.limits,
            data={name: (self._folder / folder).absolute() for name, folder in model.data.items()},
            default=model.default,
            project=self._project,
            place=self._place(),
            repositories=self._repositories,
        )

"""A manifest as cells and cases. Their network and indexes are the user's, and they mount nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.images import Contents, ImageToLoad
from repro_matrix.backends.prepared import EnvironmentInfo
from repro_matrix.errors import ConfigError
from repro_matrix.exports.bundle.archive import MANIFEST, Bundle, case_folder, installed_folder
from repro_matrix.exports.bundle.manifest import ASK_AGAIN, SavedCell, SavedEnvironment, SavedRequest
from repro_matrix.exports.bundle.projects import restore_projects
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment, Limits
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.device import Device
from repro_matrix.spec.request import Request, conda_request, package_request, python_request


@dataclass(frozen=True)
class Grants:
    """What only the user can give a bundle."""

    network: bool = False
    indexes: Sequence[str] = ()


@dataclass(frozen=True)
class Given:
    """A cell to run, and all that the bundle says of it."""

    cell: Cell
    environment: SavedEnvironment
    saved: SavedCell


def _request(saved: SavedRequest, place: str) -> Request:
    """It never has an address, whatever its text is, so nothing is fetched for it."""
    if saved.addressed:
        named = package_request(saved.name, "", place)
        return replace(named, text=saved.version, kind="address", marker=saved.marker)
    return replace(package_request(saved.name, saved.version, place), marker=saved.marker)


def _environment(
    saved: SavedEnvironment, projects: Sequence[Checkout], grants: Grants, place: str
) -> Environment:
    own = [projects[number] for number in saved.projects]
    return Environment(
        name=saved.name,
        python=python_request(saved.python, f"{place}.python"),
        axes=tuple(saved.axes),
        packages=tuple(_request(request, f"{place}.packages") for request in saved.packages),
        conda=tuple(conda_request(r.name, r.version, f"{place}.conda") for r in saved.conda),
        index=tuple(grants.indexes),
        apt=tuple(saved.apt),
        base=saved.base,
        env=saved.env,
        network=grants.network,
        limits=Limits.model_construct(**dict(saved.limits)),  # checked already, and in bytes
        place=place,
        project=own[0] if own else None,
        siblings=tuple(own[1:]),
        resolution=saved.resolution,
    )


def restore_cells(bundle: Bundle, grants: Grants, unpacked: Path) -> list[Given]:
    projects = restore_projects(bundle, unpacked)
    given: dict[str, Given] = {}
    environments: set[str] = set()
    for number, saved in enumerate(bundle.manifest.environments):
        place = f"{bundle.path}: {MANIFEST}: environments[{number}]"
        environment = _environment(saved, projects, grants, place)
        for entry in saved.cells:
            cell = Cell(environment, Device(**dict(entry.device)))
            if cell.id in given or environment.id in environments:
                raise ConfigError(f"{place}: {environment.id} is listed twice. {ASK_AGAIN}")
            given[cell.id] = Given(cell, saved, entry)
        environments.add(environment.id)
    return list(given.values())


def restore_cases(bundle: Bundle, unpacked: Path) -> list[Case]:
    cases = []
    for number, saved in enumerate(bundle.manifest.cases):
        root = unpacked / case_folder(number, saved.top)
        places = dict.fromkeys(saved.settings.checks, f"{bundle.path}: {MANIFEST}: cases[{number}].settings")
        names = tuple(saved.files), tuple(saved.scripts), tuple(saved.tests)
        case = Case(saved.id, root, root / (saved.folder or ""), *names, saved.settings, places)
        if saved.project:
            case = replace(case, project=tuple(saved.project), targets=tuple(saved.targets or ()))
        cases.append(case)
    return cases


def emulating(given: Given) -> Given:
    """With an emulated GPU like the real one. It keeps its name, which the case's selectors may use."""
    device = replace(given.cell.device, emulated=True)
    for gpu in given.saved.gpus[:1]:
        device = replace(device, memory=gpu.memory, capability=gpu.capability)
    return replace(given, cell=replace(given.cell, device=device))


def replay_options(bundle: Bundle, given: Sequence[Given], unpacked: Path) -> PrepareOptions:
    """A bundle is a stranger's. One made with --offline brings its own images and emulator."""
    installed = {
        id(saved): unpacked / installed_folder(number)
        for number, saved in enumerate(bundle.manifest.environments)
        if saved.image and saved.image.project
    }
    images = {
        each.cell.environment.id: ImageToLoad(
            Contents(image.layers, image.env),
            partial(bundle.layers, image),
            EnvironmentInfo(base=each.environment.found.base, apt=each.environment.found.apt),
            installed.get(id(each.environment)),
        )
        for each in given
        if (image := each.environment.image)
    }
    emulator = unpacked / "emulator" if images and bundle.manifest.emulator else None
    return PrepareOptions(trusted=False, images=images, emulator=emulator)

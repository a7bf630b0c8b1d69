"""An environment described by flags, alone or on top of one from the matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.frameworks import family_of
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment, parse_as_of
from repro_matrix.spec.device import Device, find_device
from repro_matrix.spec.git_source import without_login
from repro_matrix.spec.matrix import Matrix, read_matrix
from repro_matrix.spec.request import Request, conda_request, line_request, python_request


@dataclass(frozen=True)
class Adhoc:
    requirements: Sequence[str] = ()
    python: str | None = None
    devices: Sequence[str] = ()
    as_of: str | None = None
    timeout: float | None = None
    environment: str | None = None
    file: Path = Path("matrix.yaml")
    indexes: Sequence[str] = ()

    @property
    def changes_versions(self) -> bool:
        return bool(self.requirements or self.python or self.as_of or self.indexes)

    @property
    def flags(self) -> list[str]:
        pairs = [
            *(("--with", without_login(text)) for text in self.requirements),
            ("--python", self.python),
            *(("--device", name) for name in self.devices),
            *(("--index", re.sub(r"//[^/@$]*@", "//****@", url)) for url in self.indexes),
            ("--as-of", self.as_of),
            ("--timeout", self.timeout and f"{self.timeout:g}"),
            ("--environment", self.environment),
            ("-f", self.file != Path("matrix.yaml") and str(self.file)),
        ]
        return [word for flag, value in pairs if value for word in (flag, str(value))]

    def with_timeout(self, cases: Sequence[Case]) -> list[Case]:
        update = {"timeout": self.timeout} if self.timeout else {}
        return [replace(case, settings=case.settings.model_copy(update=update)) for case in cases]

    def matrix(self) -> Matrix:
        """A matrix of just the cells that the flags describe."""
        if self.environment is None:
            bare = Environment("try", python_request("auto", "--python"), place="--with")
            matrix = Matrix(self.file, (Cell(bare, Device("cpu", "cpu")),), {}, (), {}, {})
        else:
            matrix = read_matrix(self.file)
        start = [cell for cell in matrix.cells if self.environment in (None, cell.environment.name)]
        if not start:
            choices = did_you_mean(str(self.environment), (cell.environment.name for cell in matrix.cells))
            raise ConfigError(
                f"--environment {self.environment}: {matrix.path} has no such environment. {choices}"
            )
        try:
            devices = [find_device(name, matrix.devices) for name in self.devices]
        except ValueError as error:
            raise ConfigError(f"--device: {error}") from error
        cells = (
            Cell(self.over(cell.environment), device) for cell in start for device in devices or [cell.device]
        )
        exclude = () if self.changes_versions or devices else matrix.exclude
        return replace(matrix, cells=tuple({cell.id: cell for cell in cells}.values()), exclude=exclude)

    def over(self, base: Environment) -> Environment:
        wanted = [
            line_request(text, f"--with {without_login(text)}", Path("matrix.yaml"))
            for text in self.requirements
        ]
        for position, request in enumerate(wanted):
            if request.name == "python":
                raise request.error("choose Python with --python.")
            if any(
                (request.name, request.marker) == (other.name, other.marker) for other in wanted[:position]
            ):
                raise request.error(f"{request.name} is given twice. Keep one.")
        conda = [_moved(held, wanted) for held in base.conda]
        wanted = [request for request in wanted if not any(_same(request, held) for held in conda)]
        packages = (*(held for held in base.packages if all(held.name != r.name for r in wanted)), *wanted)
        moved = [request.name for request in conda if request not in base.conda]
        return replace(
            base,
            python=python_request(self.python, f"--python {self.python}") if self.python else base.python,
            packages=packages,
            index=(*self.indexes, *base.index),
            conda=tuple(conda),
            axes=(*base.axes, *moved, *(request.name for request in wanted if request.kind != "range")),
            as_of=parse_as_of(self.as_of, (*packages, *conda), "--as-of") if self.as_of else base.as_of,
            default=True,
        )


def _same(request: Request, conda: Request) -> bool:
    return family_of(request.name) == family_of(conda.name)


def _moved(held: Request, wanted: Sequence[Request]) -> Request:
    """A flag that names one of the environment's conda packages changes its version and keeps its build."""
    for request in wanted:
        if _same(request, held):
            if request.address:
                raise request.error(f"this environment has {held.name} from conda. Give a version of it.")
            return conda_request(held.name, f"{request.text} {held.build}", request.place)
    return held

"""Builds a project among a cell's own packages, so that an extension is compiled against those."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import ValidationError

from repro_matrix.errors import ConfigError
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.sealed import BuildSystem
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.system.processes import Completed

PACKAGING_TOOLS = {"packaging", "pip", "setuptools", "setuptools-scm", "wheel"}
"""Nothing is compiled against these, and a cell's own may be too old to read the project."""
STANDS_FOR = {"oldest-supported-numpy": "numpy"}


def held_versions(lock: Lock | None, environment: Environment) -> dict[str, str]:
    """The cell's packages, whose versions stand in a build whatever the project declares."""
    versions = lock.versions(environment) if lock else {}
    return {name: version for name, version in versions.items() if name not in PACKAGING_TOOLS}


def lacking(project: Checkout, lines: Iterable[str], held: Collection[str]) -> list[Requirement]:
    """The build requirements that the cell does not hold. Where it holds one, its version stands."""
    try:
        requirements = list(map(Requirement, lines))
    except InvalidRequirement as error:
        said = str(error).splitlines()[0]
        raise ConfigError(f"{project.place}: a build requirement is not valid: {said}. Correct it.") from None
    names = (canonicalize_name(requirement.name) for requirement in requirements)
    return [
        requirement
        for requirement, name in zip(requirements, names, strict=True)
        if STANDS_FOR.get(name, name) not in held
    ]


def build_system(project: Checkout) -> BuildSystem:
    try:
        return BuildSystem.model_validate(project.pyproject.get("build-system", {}))
    except ValidationError as error:
        key = "".join(f".{part}" for part in error.errors()[0]["loc"])
        raise ConfigError(
            f"{project.place}: in its pyproject.toml, build-system{key} holds a value of the wrong kind. "
            "Correct it."
        ) from None


def build_among(uv: Uv, project: Checkout, lock: Lock | None, extra_tools: Sequence[str] = ()) -> Completed:
    """Build the files in the builder's folder `source` into its folder `dist`, with no isolation.

    The build can import the locked packages and `extra_tools`, whether or not the project declares them.
    """
    system, hook = build_system(project), Path(__file__).with_name("build_hook.py")
    held = held_versions(lock, uv.environment)
    uv.run("venv", "--system-site-packages", "tools").require("make a build environment")
    uv.python = uv.path("tools/bin/python")
    if lock:
        # Installing may have to resolve, and resolving may have to build the project.
        from repro_matrix.packages.install import install

        install(uv, lock.model_copy(update={"tooling": None}), uv.path("tools"), files="symlink")
    uv.builder.put({hook.name: hook})
    uv.shell("mkdir", "-p", "dist").require("make a folder for the wheel")

    def provide(lines: Iterable[str]) -> Completed:
        wanted = lacking(project, lines, held)
        uv.builder.put({"tools.in": "\n".join(map(str, wanted)).encode()})
        newest = [f"--upgrade-package={requirement.name}" for requirement in wanted]
        return uv.run("pip", "install", *newest, "-r", "tools.in")

    def call(name: str) -> Completed:
        return uv.shell(uv.python, hook.name, uv.builder.scratch, system.backend, name, *system.backend_path)

    done = provide([*system.requires, *extra_tools])
    done = done if done.status else call("get_requires_for_build_wheel")
    if not done.status and (more := json.loads(uv.shell("cat", "answer.json").stdout)):
        done = provide(more)
    return done if done.status else call("build_wheel")

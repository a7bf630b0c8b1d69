"""The user's project, built and installed into a folder of its own, so that no image holds its code."""

import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from repro_matrix.agent.facts import installed
from repro_matrix.errors import BrokenError
from repro_matrix.frameworks import needed_to_build
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.sealed import SealedBuild
from repro_matrix.packages.sources import build_sealed, tools_cutoff
from repro_matrix.packages.uv import Refusal, Uv, open_uv
from repro_matrix.projects.requirements import site_of
from repro_matrix.projects.unpackaged import is_package
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.git_source import FOLDER_NAME
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.archives import packed, write_files
from repro_matrix.system.processes import Completed

COMPILED = re.compile(r"\.(c|cc|cpp|cxx|pyx)$")
PRETEND = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION")
# Files reach a container with this date, and bytecode is used only if its source has the date it records.
FINISH = 'find "$1" -exec touch -d @1000000000 {} + && { "$0" -m compileall -qq "$1/lib"; true; }'


def installed_projects(environment: Environment, conda: CondaPackages, source: BuilderSource) -> Path:
    """A prefix that holds the project and its siblings, and nothing else."""
    parts = [built_project(project, environment, conda, source) for project in environment.checkouts]
    if len(parts) == 1:
        return parts[0]

    def join(scratch: Path) -> None:
        for part in reversed(parts):  # where two have one file, the project's stands
            shutil.copytree(part, scratch / "installed", dirs_exist_ok=True)

    return _kept(content_key([part.name for part in parts]), source.store, join)


def built_project(
    project: Checkout, environment: Environment, conda: CondaPackages, source: BuilderSource
) -> Path:
    """A prefix that holds this project alone. Environments that share a Python and a system share it."""
    store, python = source.store, conda["python"].version
    if not is_package(project):
        key = content_key(project.digest, project.root.name, python)
        return _kept(key, store, lambda scratch: _put_on_path(project, python, scratch / "installed"))

    if project.commit:
        environment = replace(environment, apt=needed_to_build(environment.apt))

    def build(scratch: Path) -> None:
        if project.commit:
            with store.monitor.step(
                f"build {project.root.name} at {project.commit[:10]} for Python {python}"
            ):
                _build_sealed(project, environment, conda, source, scratch)
        else:
            with store.monitor.step(f"build the project for Python {python}"):
                _build(project, environment, conda, source, scratch)

    # A report's run adds Debian packages one by one. A commit with nothing to compile is not built again.
    is_plain = project.commit and not any(map(COMPILED.search, project.files))
    system = (source.platform(), source.name, environment.base, () if is_plain else environment.apt)
    return _kept(content_key(project.digest, project.commit, system, conda), store, build)


def _kept(key: str, store: Store, make: Callable[[Path], None]) -> Path:
    """`make` is given an empty folder, and makes the prefix in it under the name `installed`."""
    folder = store.entry("projects", key)
    with store.exclusive(str(folder)):
        if not folder.exists():
            with store.scratch() as scratch:
                make(scratch)
                (scratch / "installed").replace(folder)
    return folder


def distributions_in(folder: Path) -> dict[str, str]:
    """The version of each project that is installed in this prefix."""
    return dict(installed(str(folder), [str(site_of(folder))])["packages"])


def _put_on_path(project: Checkout, python: str, prefix: Path) -> None:
    """A project that is not built is imported from a copy of its root."""
    name = project.root.name if re.fullmatch(FOLDER_NAME, project.root.name) else "project"
    site = f"lib/python3.{python.split('.')[1]}/site-packages"
    files: dict[str, bytes | Path] = {f"source/{name}/{file}": project.root / file for file in project.files}
    write_files(prefix, files | {f"{site}/repro-{name}.pth": f"../../../source/{name}\n".encode()})


def _build_sealed(
    project: Checkout, environment: Environment, conda: CondaPackages, source: BuilderSource, into: Path
) -> None:
    """A commit may be a stranger's. It is built with today's tools, or else with those of its day."""
    assert project.date
    archive = into / "project.tar"
    files = {f"project/{name}": project.root / name for name in project.files}
    with packed(files) as content, archive.open("wb") as file:
        shutil.copyfileobj(content, file)
    pretended = dict.fromkeys(PRETEND if project.tagged else (), project.tagged)
    with open_uv(source, environment, conda) as uv, source.sealed_builder(environment, conda) as sealed:
        build = SealedBuild(uv, sealed, archive, (), pretended)
        done = first = build.as_declared()
        if first.status and not Refusal(first.stderr).is_fault:
            build = replace(build, cutoff=tools_cutoff(conda, project.date))
            done = build_sealed(build, "numpy")
        if done.status:
            raise BrokenError(
                f"{project.place}: {project.root.name} at {project.commit[:10]} does not build on Python "
                f"{conda['python'].version}:\n{done.tail(25)}\nA commit is built with no network, and with "
                "only wheels as its tools. System libraries go in `apt`."
            )
        name, wheel = build.wheel()
        uv.builder.put({f"wheel/{name}": wheel})
        _install(uv, into)


def _build(
    project: Checkout, environment: Environment, conda: CondaPackages, source: BuilderSource, into: Path
) -> None:
    # An optional extension is dropped in silence where there is no compiler.
    for compiler in [True] if any(map(COMPILED.search, project.files)) else [False, True]:
        with open_uv(source, environment, conda, compiler=compiler) as uv:
            done = _wheel(uv, project)
            if not done.status:
                return _install(uv, into)
            if not re.search(r"\b(gcc|g\+\+|cc|make|[Cc]ompiler)\b", done.stderr):
                break
    raise BrokenError(
        f"{project.place}: the project does not build on Python {conda['python'].version}:\n{done.tail(25)}\n"
        "Check that `pip wheel` builds it from what git does not ignore. System libraries go in `apt`."
    )


def _wheel(uv: Uv, project: Checkout) -> Completed:
    uv.builder.put({f"project/{name}": project.root / name for name in project.files})
    uv.env |= dict.fromkeys(PRETEND if project.tagged else (), project.tagged)
    return uv.run("build", "--wheel", "--no-sources", "project", "--out-dir", "wheel")


def _install(uv: Uv, into: Path) -> None:
    prefix = uv.path("installed")
    wheel = uv.shell("sh", "-c", "ls wheel/*.whl").require("find the project's wheel").stdout.strip()
    uv.env["UV_LINK_MODE"] = "copy"
    uv.run("pip", "install", "--no-cache", "--no-deps", "--prefix", prefix, wheel).require(
        "install the project"
    )
    uv.shell("sh", "-c", FINISH, uv.python, prefix).require("compile the project")
    with tempfile.TemporaryFile(dir=into) as packed:
        uv.builder.export(prefix, packed)
        packed.seek(0)
        with tarfile.open(fileobj=packed) as archive:
            archive.extractall(into, filter="data")
    python = uv.python.encode()
    for script in filter(Path.is_file, into.glob("installed/bin/*")):  # they run on another Python than this
        if (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(
                text.replace(b"#!" + python, b"#!/usr/bin/env python").replace(python, b"python")
            )

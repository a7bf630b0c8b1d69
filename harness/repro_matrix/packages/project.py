"""The user's project, built and installed into a folder of its own, so that no image holds its code."""

import re
import tarfile
import tempfile
from pathlib import Path

from repro_matrix.agent.facts import installed
from repro_matrix.errors import BrokenError
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.uv import Uv, open_uv
from repro_matrix.projects.requirements import site_of
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.store.store import content_key
from repro_matrix.system.processes import Completed

COMPILED = re.compile(r"\.(c|cc|cpp|cxx|pyx)$")
PRETEND = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION")
# Files reach a container with this date, and bytecode is used only if its source has the date it records.
FINISH = 'find "$1" -exec touch -d @1000000000 {} + && { "$0" -m compileall -qq "$1/lib"; true; }'


def built_project(environment: Environment, conda: CondaPackages, source: BuilderSource) -> Path:
    """A prefix that holds the project alone. Environments that share a Python and a system share it."""
    project, store = environment.project, source.store
    assert project
    system = (source.platform(), source.name, environment.base, environment.apt)
    folder = store.entry("projects", content_key(project.digest, system, conda))
    with store.exclusive(str(folder)):
        if not folder.exists():
            step = store.monitor.step(f"build the project for Python {conda['python'].version}")
            with step, store.scratch() as scratch:
                _build(environment, conda, source, scratch)
                (scratch / "installed").replace(folder)
    return folder


def name_and_version(folder: Path) -> tuple[str, str]:
    ((name, version),) = installed(str(folder), [str(site_of(folder))])["packages"].items()
    return name, version


def _build(environment: Environment, conda: CondaPackages, source: BuilderSource, into: Path) -> None:
    project = environment.project
    assert project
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

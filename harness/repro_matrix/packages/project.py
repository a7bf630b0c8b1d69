"""The user's project, built and installed into a folder of its own, so that no image holds its code."""

import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.agent.facts import installed
from repro_matrix.errors import BrokenError
from repro_matrix.frameworks import needed_to_build
from repro_matrix.packages.addressed_wheels import PRETEND
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.compiled import build_among, held_versions
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.edited import copy_with_edits, digests_of, last_build, note_build
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.sealed import SealedBuild
from repro_matrix.packages.sources import UNDECLARED_BUILD_TOOLS, build_sealed, tools_cutoff
from repro_matrix.packages.uv import Refusal, Uv, open_uv
from repro_matrix.projects.requirements import site_of
from repro_matrix.projects.unpackaged import is_package
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import BUILD_FILES, Checkout
from repro_matrix.spec.git_source import FOLDER_NAME
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.archives import packed, unpack_files, write_files
from repro_matrix.system.processes import Completed

COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|f|f90|pyx)$")
NEEDS_COMPILER = re.compile(r"\b(gcc|g\+\+|cc|make|[Cc]ompiler)\b")
# Files reach a container with this date, and bytecode is used only if its source has the date it records.
FINISH = 'find "$1" -exec touch -d @1000000000 {} + && { "$0" -m compileall -qq "$1/lib"; true; }'


def installed_projects(environment: Environment, lock: Lock, source: BuilderSource) -> Path:
    """A prefix that holds the project, its siblings and their workspaces' members, and nothing else."""
    projects = [each for project in environment.checkouts for each in (project, *project.members)]
    parts = [built_project(project, environment, lock.conda, source, lock) for project in projects]
    if len(parts) == 1:
        return parts[0]

    def join(scratch: Path) -> None:
        for part in reversed(parts):  # where two have one file, the project's stands
            shutil.copytree(part, scratch / "installed", dirs_exist_ok=True)

    return _kept(content_key([part.name for part in parts]), source.store, join)


def built_project(
    project: Checkout,
    environment: Environment,
    conda: CondaPackages,
    source: BuilderSource,
    lock: Lock | None = None,
) -> Path:
    """A prefix that holds this project alone. Environments that share a Python and a system share it.

    One with code to compile is built against the packages of `lock`. With none, it serves only to be read.
    """
    store, python = source.store, conda["python"].version
    if not is_package(project):
        key = content_key(project.digest, project.root.name, python)
        return _kept(key, store, lambda scratch: _put_on_path(project, python, scratch / "installed"))

    is_compiled = any(map(COMPILED.search, project.files))
    is_sealed = bool(project.commit) or not source.trusted
    against = lock if is_compiled else None
    if is_sealed:
        environment = replace(environment, apt=needed_to_build(environment.apt))

    def build(scratch: Path) -> None:
        target = environment.id if against else f"Python {python}"
        with store.monitor.step(f"build {_name(project)} for {target}"):
            (_build_sealed if is_sealed else _build)(project, environment, conda, source, against, scratch)

    # A report's run adds Debian packages one by one. A commit with nothing to compile is not built again.
    is_plain = project.commit and not is_compiled
    system = (source.platform(), source.name, environment.base, () if is_plain else environment.apt)
    packages = against and against.packages
    key = content_key(project.digest, project.commit, is_sealed, system, conda, packages)
    if is_sealed or is_compiled:
        return _kept(key, store, build)
    record = store.entry("projects", f"{content_key(project.root, project.tagged, system, conda)}.json")

    def edit_or_build(scratch: Path) -> None:
        name, built_from = last_build(record)
        if name and copy_with_edits(
            project, store.entry("projects", name), built_from, scratch / "installed"
        ):
            return
        digests = digests_of(project)
        build(scratch)
        if digests == digests_of(project):  # or it was edited while it was built
            note_build(record, key, digests)

    return _kept(key, store, edit_or_build)


def _name(project: Checkout) -> str:
    return project.root.name + f" at {project.commit[:10]}" * bool(project.commit)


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


def _to_build(project: Checkout) -> dict[str, bytes | Path]:
    """Its files, in a folder `source`. setuptools-scm cannot ask git for data files, so all are listed."""
    files: dict[str, bytes | Path] = {name: project.root / name for name in project.files}

    def text(name: str) -> bytes:
        return (project.root / name).read_bytes() if name in files else b""

    if project.tagged and re.search(
        rb"setuptools[-_]scm|use_scm_version|\bpbr\b", b"".join(map(text, BUILD_FILES))
    ):
        files["MANIFEST.in"] = b"global-include *\n" + text("MANIFEST.in")
    return {f"source/{name}": content for name, content in files.items()}


def _build_sealed(
    project: Checkout,
    environment: Environment,
    conda: CondaPackages,
    source: BuilderSource,
    lock: Lock | None,
    into: Path,
) -> None:
    """A commit may be a stranger's. It is built with today's tools, or else with those of its day."""
    archive = into / "project.tar"
    with packed(_to_build(project)) as content, archive.open("wb") as file:
        shutil.copyfileobj(content, file)
    pretended = dict.fromkeys(PRETEND if project.tagged else (), project.tagged)
    with open_uv(source, environment, conda) as uv, source.sealed_builder(environment, conda) as sealed:
        held = [f"{name}=={version}" for name, version in held_versions(lock, environment).items()]
        uv.builder.put({"cell.in": "\n".join(held).encode()})
        own_versions = ("--overrides", "cell.in") if held else ()
        build = SealedBuild(uv, sealed, archive, own_versions, pretended)
        done = first = build.as_declared()
        if first.status and not Refusal(first.stderr).is_fault:
            build = replace(build, cutoff=tools_cutoff(conda, project.date or datetime.now(UTC)))
            done = build_sealed(build, next((pin for pin in held if pin.startswith("numpy==")), "numpy"))
        if done.status:
            raise BrokenError(
                f"{project.place}: {_name(project)} does not build on Python "
                f"{conda['python'].version}:\n{done.tail(25)}\nA commit is built with no network, and with "
                "only wheels as its tools. System libraries go in `apt`."
            )
        name, wheel = build.wheel()
        uv.builder.put({f"dist/{name}": wheel})
        _install(uv, into)


def _build(
    project: Checkout,
    environment: Environment,
    conda: CondaPackages,
    source: BuilderSource,
    lock: Lock | None,
    into: Path,
) -> None:
    """Among the packages of `lock` if there is one, or else with the tools that the project declares."""

    def attempt(wheel: Callable[[Uv], Completed], *, compiler: bool) -> Completed:
        with open_uv(source, environment, conda, compiler=compiler) as uv:
            uv.builder.put(_to_build(project))
            uv.env |= dict.fromkeys(PRETEND if project.tagged else (), project.tagged)
            done = wheel(uv)
            if not done.status:
                _install(uv, into)
            return done

    def as_declared(uv: Uv) -> Completed:
        return uv.run("build", "--wheel", "--no-sources", "source", "--out-dir", "dist")

    def with_undeclared(uv: Uv) -> Completed:
        """Before build isolation, a setup.py imported what it liked from the environment."""
        typed = [request.name for request in environment.packages if request.name in done.stderr]
        return build_among(uv, project, lock, [*UNDECLARED_BUILD_TOOLS, "numpy", *typed])

    # An optional extension is dropped in silence where there is no compiler.
    compiler = any(map(COMPILED.search, project.files))
    done = attempt((lambda uv: build_among(uv, project, lock)) if lock else as_declared, compiler=compiler)
    if done.status and not compiler and NEEDS_COMPILER.search(done.stderr):
        compiler = True
        done = attempt(as_declared, compiler=compiler)
    if done.status and "No module named" in done.stderr:
        done = attempt(with_undeclared, compiler=compiler)
    # Code that needs NumPy 2's headers may still support NumPy 1, as its published wheels would.
    may_differ = done.status and lock and not Refusal(done.stderr).is_fault
    if may_differ and not attempt(as_declared, compiler=compiler).status:
        source.store.monitor.note(
            f"{environment.id}: {_name(project)} does not compile against this environment's packages, "
            f"so it is built with those of its build-system.requires. The build said:\n{done.tail(5)}"
        )
    elif done.status:
        raise BrokenError(
            f"{project.place}: the project does not build on Python {conda['python'].version}:\n"
            f"{done.tail(25)}\n"
            "Check that `pip wheel` builds it from what git does not ignore. System libraries go in `apt`."
        )


def _install(uv: Uv, into: Path) -> None:
    prefix = uv.path("installed")
    wheel = uv.shell("sh", "-c", "ls dist/*.whl").require("find the project's wheel").stdout.strip()
    uv.env["UV_LINK_MODE"] = "copy"
    uv.run("pip", "install", "--no-cache", "--no-deps", "--prefix", prefix, wheel).require(
        "install the project"
    )
    uv.shell("sh", "-c", FINISH, uv.python, prefix).require("compile the project")
    with tempfile.TemporaryFile(dir=into) as packed:
        uv.builder.export(prefix, packed)
        packed.seek(0)
        unpack_files(packed, into)
    python = uv.python.encode()
    for script in filter(Path.is_file, into.glob("installed/bin/*")):  # they run on another Python than this
        if (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(
                text.replace(b"#!" + python, b"#!/usr/bin/env python").replace(python, b"python")
            )

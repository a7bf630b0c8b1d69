"""Wheels made from source distributions, with the build tools of their time. They are kept in the store."""

import email
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import BrokenError
from repro_matrix.frameworks import needed_to_build
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.index import File
from repro_matrix.packages.interpreter import tools_date
from repro_matrix.packages.sealed import SealedBuild
from repro_matrix.packages.uv import Refusal, Uv, open_uv
from repro_matrix.results.run_result import timestamp
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import content_key
from repro_matrix.system.processes import Completed

FIRST_BUILD_BACKEND = datetime(2019, 3, 1, tzinfo=UTC)
"""Before setuptools 40.8, a bare setup.py could not be built through PEP 517."""
UNDECLARED_BUILD_TOOLS = ("pip", "setuptools", "wheel", "cython")
NEEDS_LIBRARY = "If it needs a system library, add that library's -dev package to the environment's `apt`."
IS_SEALED = "A source that a report or a bundle names gets only wheels as tools, and in Docker no network."

PRINT_METADATA = """\
import glob, sys, zipfile
wheel = zipfile.ZipFile(glob.glob(glob.escape(sys.argv[1]) + "/*.whl")[0])
name = min((n for n in wheel.namelist() if n.endswith(".dist-info/METADATA")), key=len)
sys.stdout.buffer.write(wheel.read(name))
"""
# Copied under another name first, so that the store never shows half a wheel.
PUBLISH = 'mkdir -p "$2.$3" && cp "$1"/*.whl "$2.$3" && { mv -T "$2.$3" "$2" || rm -r "$2.$3"; }'


class Sources(ExitStack):
    """The builder with a compiler is slow to make, so it starts only if a wheel is missing."""

    def __init__(
        self, source: BuilderSource, environment: Environment, conda: CondaPackages, when: datetime
    ) -> None:
        super().__init__()
        self._store = source.store
        if not source.trusted:  # a report's run adds libraries one by one, which must not build all again
            environment = replace(environment, apt=needed_to_build(environment.apt))
        self._sealed = None if source.trusted else partial(source.sealed_builder, environment, conda)
        self._with_compiler = partial(open_uv, source, environment, conda, compiler=True)
        self._compiler: Uv | None = None
        self._cutoff = tools_cutoff(conda, when)
        self._key = content_key(source.platform(), environment.base, environment.apt, conda)
        if self._sealed:  # a build with no network may give another wheel
            self._key = content_key(self._key, "sealed")

    def wheel_folder(self, uv: Uv, file: File, numpy: str, sha256: str | None = None) -> str:
        """A folder that holds this file as a wheel. `numpy` is the requirement to compile against."""
        identity = sha256 or file.digests.get("sha256") or file.url
        folder = f"{uv.builder.store}/wheels/{content_key(identity, self._key, self._cutoff, numpy)}"
        if uv.shell("test", "-d", folder).status == 0:
            return folder
        with self._store.monitor.step(f"build {file.filename}"), self._store.scratch() as scratch:
            path, digest = uv.index.download(file, scratch)
            if sha256 not in (None, digest):
                raise BrokenError(
                    f"{file.filename} does not match its hash in the lock. Find out why it changed."
                )
            work = f"work-{digest[:16]}"
            if file.package_type != "sdist":
                uv.builder.put({f"{work}/{path.name}": path})
            elif self._sealed:
                with self._sealed() as sealed:
                    name, wheel = self._build_sealed(SealedBuild(uv, sealed, path, self._cutoff), numpy)
                uv.builder.put({f"{work}/{name}": wheel})
            else:
                uv = self._compiler = self._compiler or self.enter_context(self._with_compiler())
                uv.builder.put({f"{work}/{path.name}": path})
                self._build(uv, uv.path(work), path.name, numpy)
            uv.shell("sh", "-c", PUBLISH, "sh", uv.path(work), folder, scratch.name).require(
                "keep a built wheel"
            )
        return folder

    def _build_sealed(self, build: SealedBuild, numpy: str) -> tuple[str, bytes]:
        _require_built(build_sealed(build, numpy), build.archive.name, f"{NEEDS_LIBRARY} {IS_SEALED}")
        return build.wheel()

    def _build(self, uv: Uv, work: str, name: str, numpy: str) -> None:
        done = uv.run("build", "--wheel", f"{work}/{name}", "--out-dir", work, *self._cutoff)
        # After a fault, the second way might work, and the store would keep another wheel than others get.
        if done.status == 0 or Refusal(done.stderr).is_fault:
            done.require(f"build {name}")
            return
        # Before build isolation, a setup.py imported what it liked from the environment.
        python = f"{work}/venv/bin/python"
        uv.run("venv", f"{work}/venv").require("make a build environment")
        tools = ["pip", "install", *UNDECLARED_BUILD_TOOLS, numpy, *_exempting(numpy)]
        uv.run(*tools, *self._cutoff, python=python).require(f"install the tools to build {name}")
        flags = ("--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", work)
        done = uv.shell(python, "-m", "pip", "wheel", *flags, f"{work}/{name}")
        _require_built(done, name, NEEDS_LIBRARY)

    def requirements(self, uv: Uv, file: File, numpy: str) -> list[str]:
        """What the file requires, less any line that is not valid today."""
        folder = self.wheel_folder(uv, file, numpy)
        text = uv.shell(uv.python, "-c", PRINT_METADATA, folder).require(f"read {file.filename}").stdout
        lines = email.message_from_string(text).get_all("Requires-Dist", [])
        return [valid for line in lines if (valid := _repaired(line))]


def tools_cutoff(conda: CondaPackages, when: datetime) -> tuple[str, str]:
    """uv's options for the build tools of that time."""
    when = tools_date(int(conda["python"].version.split(".")[1]), when)
    return "--exclude-newer", timestamp(max(when, FIRST_BUILD_BACKEND))


def build_sealed(build: SealedBuild, numpy: str) -> Completed:
    """Build with the tools that the source declares, and failing that with those that were once usual."""
    done = build.as_declared()
    if done.status and not Refusal(done.stderr).is_fault:
        return build.with_tools([*UNDECLARED_BUILD_TOOLS, numpy], _exempting(numpy))
    return done


def _exempting(numpy: str) -> list[str]:
    """uv's options that free a pinned NumPy from the date."""
    return ["--exclude-newer-package", "numpy=false"] if "==" in numpy else []


def _require_built(done: Completed, name: str, advice: str) -> None:
    if done.status:
        said = "\n".join((done.stdout + done.stderr).strip().splitlines()[-25:])
        package = canonicalize_name(name.rpartition("-")[0])
        raise BrokenError(f"could not build {name} from source:\n{said}\n{advice}", packages=[package])


def _repaired(line: str) -> str | None:
    """The requirement; or, where its version cannot be read, the same for any version."""
    wanted, separator, marker = line.partition(";")
    name = wanted.strip().translate(dict.fromkeys(map(ord, "<>=!~("), " ")).split(" ")[0]
    for attempt in (line, f"{name}{separator}{marker}"):
        try:
            return str(Requirement(attempt))
        except InvalidRequirement:
            continue
    return None

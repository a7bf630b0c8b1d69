"""Builds a stranger's source distribution in a builder that has no network, no store and no login.

Another builder, in which none of its code runs, fetches the wheels that the build requires.
"""

import io
import tarfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from pydantic import BaseModel, Field, TypeAdapter

from repro_matrix.errors import BrokenError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.uv import Uv
from repro_matrix.system.processes import Completed

UNPACK = """\
import glob, os, shutil, sys
if os.path.islink("source"):
    os.remove("source")
for earlier in ("unpacked", "whole", "source", "dist"):
    shutil.rmtree(earlier, ignore_errors=True)
shutil.unpack_archive(sys.argv[1], "unpacked")
found = glob.glob("unpacked/*")
os.rename(found[0] if len(found) == 1 else "unpacked", "source")
if sys.argv[2]:
    os.rename("source", "whole")
    os.symlink(os.path.join("whole", sys.argv[2]), "source")
os.mkdir("dist")
"""
# The links to Python lead to the other builder's, so they are made again.
ADOPT_TOOLS = 'rm -rf tools && tar -xf tools.tar && rm tools/bin/python* && "$0" -m venv --without-pip tools'


class BuildSystem(BaseModel):
    """The table in pyproject.toml. The defaults are those for a bare setup.py."""

    requires: list[str] = Field(default_factory=lambda: ["setuptools>=40.8.0"])
    backend: str = Field("setuptools.build_meta:__legacy__", alias="build-backend")
    backend_path: list[str] = Field(default_factory=list, alias="backend-path")


@dataclass(frozen=True)
class SealedBuild:
    """One source distribution's build. The sealed builder must serve no other."""

    uv: Uv
    sealed: Builder
    archive: Path
    cutoff: Sequence[str]
    """uv's options for the date of the build tools."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables for the source's own code."""
    subdirectory: str = ""
    """The folder to build, if it is not the archive's top one."""

    @property
    def python(self) -> str:
        """In the sealed builder. It has the tools that were last provided."""
        return f"{self.sealed.scratch}/tools/bin/python"

    def as_declared(self) -> Completed:
        """Build with the tools that the source asks for."""
        hook = Path(__file__).with_name("build_hook.py")
        self.sealed.put({self.archive.name: self.archive, hook.name: hook})
        self._unpack()
        try:
            declared = tomllib.loads(self.sealed.run(["cat", "source/pyproject.toml"]).stdout)
            system = BuildSystem.model_validate(declared.get("build-system", {}))
            done = self._provide(system.requires)
            done = done if done.status else self._call(system, "get_requires_for_build_wheel")
            if done.status:
                return done
            if more := TypeAdapter(list[str]).validate_json(self.sealed.run(["cat", "answer.json"]).stdout):
                done = self._provide([*system.requires, *more])
        except ValueError as error:
            raise BrokenError(
                f"{self.archive.name} has build requirements that cannot be used: {error}\n"
                "Ask for a release that has a wheel."
            ) from error
        return done if done.status else self._call(system, "build_wheel")

    def with_tools(self, tools: Sequence[str], options: Sequence[str]) -> Completed:
        """Build with pip and these tools, whatever the source asks for."""
        self._provide(tools, options).require(f"install the tools to build {self.archive.name}")
        flags = ("--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", "dist")
        self._unpack()
        return self.sealed.run([self.python, "-m", "pip", "wheel", *flags, "./source/"], self.env)

    def _unpack(self) -> None:
        command = [self.sealed.python, "-c", UNPACK, f"./{self.archive.name}", self.subdirectory]
        self.sealed.run(command).require(f"unpack {self.archive.name}")

    def wheel(self) -> tuple[str, bytes]:
        """The name and content of what was built. Nothing else leaves the sealed builder."""
        with tarfile.open(fileobj=_exported(self.sealed, "dist")) as archive:
            for entry in archive:
                if entry.isfile() and entry.name.endswith(".whl") and (content := archive.extractfile(entry)):
                    return PurePosixPath(entry.name).name, content.read()
        raise BrokenError(f"building {self.archive.name} gave no wheel. Ask for a release that has one.")

    def _call(self, system: BuildSystem, hook: str) -> Completed:
        arguments = (self.sealed.scratch, system.backend, hook, *system.backend_path)
        return self.sealed.run([self.python, "build_hook.py", *arguments], self.env)

    def _provide(self, requirements: Sequence[str], options: Sequence[str] = ()) -> Completed:
        """Give the sealed builder an environment of these tools. Only wheels from the indexes will do."""
        wanted = [Requirement(line) for line in requirements]
        if addressed := [requirement.name for requirement in wanted if requirement.url]:
            raise ValueError(f"it wants {addressed[0]} from an address of its own.")
        uv = self.uv
        uv.builder.put({"tools.in": "\n".join(map(str, wanted)).encode()})
        # Made afresh each time: uv starts its Python, which would run the .pth files of earlier tools.
        uv.shell("rm", "-rf", "tools")
        uv.run("venv", "--relocatable", "tools").require("make a build environment")
        flags = ("--only-binary", ":all:", "--link-mode", "copy", *self.cutoff, *options)
        done = uv.run("pip", "install", *flags, "-r", "tools.in", python=uv.path("tools/bin/python"))
        if done.status:
            return done
        self.sealed.put({"tools.tar": _exported(uv.builder, "tools").getvalue()})
        return self.sealed.run(["sh", "-c", ADOPT_TOOLS, self.sealed.python])


def _exported(builder: Builder, folder: str) -> io.BytesIO:
    packed = io.BytesIO()
    builder.export(f"{builder.scratch}/{folder}", packed)
    packed.seek(0)
    return packed

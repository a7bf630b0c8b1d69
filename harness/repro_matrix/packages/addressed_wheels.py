"""Wheels of the packages that come from an address. They are built sealed, and kept in the store."""

import email
import re
import shutil
import zipfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import Message
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.frameworks import needed_to_build
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.sealed import SealedBuild
from repro_matrix.packages.sources import build_sealed, tools_cutoff
from repro_matrix.packages.uv import Refusal, open_uv
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.text import MAX_SETTINGS_BYTES
from repro_matrix.store.store import content_key

PRETEND = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)
ADVICE = (
    "It is built with no network, no submodules, and only wheels as its tools. System libraries go in `apt`."
)


@dataclass(frozen=True)
class Recipe:
    """What to build."""

    title: str
    package: str
    archive: Path
    subdirectory: str
    version: str
    """What to tell a build that would ask git. Empty if it would not."""


@dataclass(frozen=True)
class AddressedWheels:
    source: BuilderSource
    environment: Environment
    conda: CondaPackages
    when: datetime
    """The date of the build tools."""

    def wheel(self, recipe: Recipe) -> Path:
        if recipe.archive.suffix == ".whl":
            return recipe.archive
        store, folder = self.source.store, self._folder(recipe)
        with store.exclusive(str(folder)):
            if not folder.exists():
                with store.monitor.step(f"build {recipe.title}"):
                    self._keep(*self._build(recipe), folder)
        return next(folder.glob("*.whl"))

    def keep_as_locked(self, wheel: Path, recipe: Recipe, version: str) -> None:
        """Installing asks for it by its locked version, which is known only now that it is built."""
        folder = self._folder(replace(recipe, version=version))
        with self.source.store.exclusive(str(folder)):
            if wheel != recipe.archive and not folder.exists():
                self._keep(wheel.name, wheel.read_bytes(), folder)

    def _folder(self, recipe: Recipe) -> Path:
        source, environment = self.source, self.environment
        system = (source.name, source.platform(), environment.base, needed_to_build(environment.apt))
        code = (recipe.archive.parent.name, recipe.subdirectory, recipe.version)
        key = content_key(code, system, self.conda, tools_cutoff(self.conda, self.when))
        return source.store.entry("built", key)

    def _keep(self, name: str, content: bytes, folder: Path) -> None:
        with self.source.store.scratch() as scratch:
            (scratch / "new").mkdir()
            (scratch / "new" / name).write_bytes(content)
            shutil.move(scratch / "new", folder)

    def _build(self, recipe: Recipe) -> tuple[str, bytes]:
        """Build with the tools of the environment's date, and failing that with today's."""
        environment, conda = self.environment, self.conda
        pretended = dict.fromkeys(PRETEND if recipe.version else (), recipe.version)
        with (
            open_uv(self.source, environment, conda) as uv,
            self.source.sealed_builder(environment, conda) as sealed,
        ):
            cutoff = tools_cutoff(conda, self.when)
            build = SealedBuild(uv, sealed, recipe.archive, cutoff, pretended, recipe.subdirectory)
            done = build_sealed(build, "numpy")
            is_past = self.when.date() < datetime.now(UTC).date()
            if done.status and is_past and not Refusal(done.stderr).is_fault:
                again = replace(build, cutoff=()).as_declared()
                done = done if again.status else again
            if done.status:
                python = conda["python"].version
                message = f"{recipe.title} does not build on Python {python}:\n{done.tail(25)}\n{ADVICE}"
                raise BrokenError(message, packages=[recipe.package])
            return build.wheel()


def metadata_of(wheel: Path) -> Message:
    """Raises ValueError if the file is not a wheel."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                    with archive.open(name) as file:
                        return email.message_from_string(
                            file.read(MAX_SETTINGS_BYTES).decode(errors="replace")
                        )
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error
    raise ValueError("it has no METADATA")

"""Which files suit which Python and platform. Wheel tags decide: Requires-Python promises too much."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, parse_tag

from repro_matrix.packages.index import File
from repro_matrix.system.machine import Platform

GLIBC = 36
"""The minor version of the default base's glibc. Locks are made for it."""


@dataclass(frozen=True)
class Target:
    minor: int
    platform: Platform

    @property
    def machine(self) -> str:
        return self.platform.removeprefix("linux-")

    def wheels(self, files: Iterable[File]) -> list[File]:
        return [file for file in files if tags_of(file) & _supported(self) and self.allowed_by(file)]

    def takes(self, wheel: str) -> bool:
        """Whether a wheel with this file name can be installed."""
        return bool(_tags_in(wheel) & _supported(self))

    def allowed_by(self, file: File) -> bool:
        try:
            wanted = SpecifierSet(file.requires_python or "")
        except InvalidSpecifier:
            return True
        return any(wanted.contains(f"3.{self.minor}.{patch}") for patch in (0, 99))


@cache
def _supported(target: Target) -> frozenset[Tag]:
    names = [f"manylinux_2_{minor}" for minor in range(5, GLIBC + 1)]
    platforms = [
        f"{n}_{target.machine}" for n in (*names, "manylinux2014", "manylinux2010", "manylinux1", "linux")
    ]
    version, interpreter = (3, target.minor), f"cp3{target.minor}"
    abi = interpreter + ("m" if target.minor < 8 else "")
    return frozenset(
        [*cpython_tags(version, [abi], platforms), *compatible_tags(version, interpreter, platforms)]
    )


def _tags_in(wheel: str) -> frozenset[Tag]:
    parts = wheel.removesuffix(".whl").split("-")
    return parse_tag("-".join(parts[-3:])) if len(parts) > 4 else frozenset()


def tags_of(file: File) -> frozenset[Tag]:
    return _tags_in(file.filename) if file.package_type == "wheel" else frozenset()


def has_linux_wheels(files: Iterable[File]) -> bool:
    return any("linux" in tag.platform for file in files for tag in tags_of(file))

"""One wanted package and its version: a pin, a range or an address."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ConfigError
from repro_matrix.spec.address import Address, Chooser, is_address, parse_address
from repro_matrix.spec.checkout import extra_names
from repro_matrix.spec.git_source import GitSource, without_login

NEWEST = "999999"
"""Stands for `latest`, and the end of a series, where a selector must judge a pin as it was typed."""
OLDEST_PYTHON = 6
Kind = Literal["exact", "series", "latest", "range", "address"]
PRE = "pre"
"""As `latest`, but pre-releases count."""


@dataclass(frozen=True)
class Request:
    name: str
    text: str
    """The version as typed. For an address, only a short name of it."""
    kind: Kind
    specifier: str
    extras: tuple[str, ...] = ()
    marker: str = ""
    build: str = ""
    """A conda build string."""
    place: str = field(default="", compare=False)
    address: Address | None = None
    chooser: Chooser = "user"

    def __str__(self) -> str:
        return f"{self.name} {self.text}"

    @property
    def label(self) -> str:
        return "-".join([self.name, *self.text.split()])

    @property
    def takes_prereleases(self) -> bool:
        return self.kind == "latest" and self.text.lower() == PRE

    @property
    def may_be_followed(self) -> bool:
        """Others' code may name no variable or file here, except that local code may name a repository."""
        if not self.address or self.chooser == "user":
            return True
        is_neighbour = self.chooser == "local" and self.address.kind == "git"
        return "${" not in self.address.location and (is_neighbour or not self.address.path)

    def allows(self, version: str) -> bool:
        return satisfies(version, self.specifier)

    @property
    def typed_version(self) -> str | None:
        """What a selector sees before anything is resolved. None if that cannot be known yet."""
        if self.kind in ("range", "address"):
            return None
        return self.specifier.removeprefix("==").replace("*", NEWEST) or NEWEST

    def error(self, message: str) -> ConfigError:
        return ConfigError(f"{self.place}: {message}", packages=[self.name])


@lru_cache(maxsize=2**16)
def satisfies(version: str, specifier: str) -> bool:
    if not specifier:
        return True
    try:
        return SpecifierSet(specifier).contains(Version(version), prereleases=True)
    except (InvalidSpecifier, InvalidVersion):  # conda has versions such as 2023c
        return version == specifier.removeprefix("==")


@lru_cache(maxsize=2**16)
def classify(text: str) -> tuple[Kind, str]:
    """The kind of a version as typed, and its PEP 440 specifier. Raises ValueError."""
    bare = "".join(text.split()).removeprefix("==")
    if bare.lower() in ("latest", PRE):
        return "latest", ""
    if bare in ("", "*"):
        return "range", ""
    is_pin = bare[0].isalnum() and "," not in bare
    specifier = f"=={bare}" if is_pin else "".join(text.split())
    try:
        if re.search(r"\w\s+\w", text) or specifier.startswith("==="):
            raise InvalidSpecifier
        SpecifierSet(specifier)
    except InvalidSpecifier:
        advice = "Write 2.9.1, 2.9.*, latest, pre, or a specifier such as '==2.9.1' or '>=2.9,<3'."
        advice += " For several, a matrix takes a list in [ ]."
        raise ValueError(f"'{without_login(text)}' is not a version. {advice}") from None
    if not is_pin:
        return "range", specifier
    return ("series", specifier) if bare.endswith("*") else ("exact", f"=={Version(bare)}")


def package_request(key: str, text: str, place: str) -> Request:
    """From `name[extra]: version`. It takes no address, so it is safe on a stranger's text."""
    try:
        named = Requirement(key)
    except InvalidRequirement:
        named = None
    if not named or named.specifier or named.url or named.marker:
        raise ConfigError(f"{place}: '{key}' is not a package's name. Write `name: version`.")
    try:
        kind, specifier = classify(text)
    except ValueError as error:
        raise ConfigError(f"{place}: {error}") from error
    extras = tuple(sorted(map(canonicalize_name, named.extras)))
    return Request(canonicalize_name(named.name), text.strip() or "*", kind, specifier, extras, place=place)


def address_request(key: str, address: Address, place: str) -> Request:
    """`key` is `name[extra]`. If it is empty, the name is known only once the package is built."""
    named = package_request(key, "", place) if key else Request("", "", "range", "", place=place)
    return replace(named, text=address.label(named.name), kind="address", address=address)


def commit_request(name: str, source: GitSource, extras: tuple[str, ...] = ()) -> Request:
    """A package as one revision of a repository has it."""
    address = Address("git", str(source.path or source.address), source.rev)
    return replace(address_request(name, address, source.place), extras=extras)


def matrix_request(key: str, text: str, place: str, matrix: Path) -> Request:
    """From `name[extra]: version` or `name[extra]: address` in the user's own matrix."""
    if key and (is_address(text) or "/" in text):
        return address_request(key, parse_address(text, place, matrix), place)
    return package_request(key, text, place)


def _marker(condition: str) -> str | None:
    """None if it is not valid."""
    try:
        marker = str(Requirement(f"x;{condition}").marker) if condition.strip() else ""
        if marker:
            Marker(marker).evaluate({"extra": ""})  # some parse, and yet cannot be compared
    except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName, RecursionError):
        return None
    return marker


def _split_addressed(line: str) -> tuple[str, str, str]:
    """The `name[extra]` before an @ if there is one, what follows it, and the marker."""
    wanted, *condition = re.split(r"\s;|;\s", re.sub(r"^(-e|--editable)[= ]*", "", line.strip()), maxsplit=1)
    named = re.fullmatch(r"(\w[\w.-]*+\s*+(?:\[[^\]]*\])?)\s*+@(.*)", wanted)
    key, text = named.groups() if named else ("", wanted)
    return key.strip(), text.strip(), "".join(condition)


def names_address(line: str) -> bool:
    return is_address(re.sub(r"\[[^\[\]]*\]$", "", _split_addressed(line)[1]))


def addressed_line(line: str, place: str, written_in: Path) -> Request:
    """From `name @ address`, or an address alone, as pip takes them. Its name may be empty."""
    key, text, condition = _split_addressed(line)
    extras = re.search(r"\[([^\[\]]*)\]$", text)
    address = parse_address(text[: extras.start()] if extras else text, place, written_in)
    if not key and address.filename.endswith(".whl"):
        key = address.filename.partition("-")[0]
    if (marker := _marker(condition)) is None:
        raise ConfigError(f"{place}: '{condition.strip()}' is not a marker. Correct it.")
    request = address_request(key or address.egg, address, place)
    more = extra_names([extras[1]]) if extras else ()
    return replace(request, marker=marker, extras=tuple(sorted({*request.extras, *more})))


def line_request(line: str, place: str, written_in: Path | None = None) -> Request:
    """From a requirement as pip takes it; `name==latest` is allowed too.

    It may be an address only if `written_in` is given, which is the user's own file.
    """
    if written_in and names_address(line):
        if not (request := addressed_line(line, place, written_in)).name:
            raise ConfigError(f"{place}: the package has no name here. Write `NAME @ ` before its address.")
        return request
    wanted, _, condition = line.partition(";")
    parts = re.fullmatch(r"\s*([\w.-]+\s*+(?:\[[^\]]*\])?)\s*+\(?([<>=!~][^()]*+)?\)?\s*", wanted)
    marker = _marker(condition)
    if not parts or marker is None:
        advice = "Write a package as numpy==1.26.4. Options are not supported"
        advice += "." if written_in else ", and nor are paths and URLs."
        raise ConfigError(f"{place}: '{without_login(line)}' is not a requirement. {advice}")
    request = package_request(parts[1].strip(), parts[2] or "", place)
    text = request.text.removeprefix("==").strip() if request.kind != "range" else request.text
    return Request(request.name, text, request.kind, request.specifier, request.extras, marker, place=place)


def conda_request(name: str, text: str, place: str) -> Request:
    """From `name: "version build"` in a matrix."""
    version, _, build = re.sub(r"([<>=!~,])\s+", r"\1", text.strip()).partition(" ")
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or not re.fullmatch(
        r"[\w.*+]*", build.strip(), re.ASCII
    ):
        raise ConfigError(
            f"{place}: write a conda-forge package as `name: version` or `name: version build`."
        )
    if name.lower() == "python":
        raise ConfigError(f"{place}: set Python with the environment's own `python` key.")
    kind: Kind
    try:
        kind, specifier = classify(version)
        if kind == "exact":
            specifier = "==" + version.removeprefix("==")  # conda does not normalise as PEP 440 does
    except ValueError as error:
        if not re.fullmatch(r"\d[\w.]*", version, re.ASCII):
            raise ConfigError(f"{place}: {error}") from error
        kind, specifier = "exact", f"=={version}"
    return Request(name.lower(), text.strip() or "*", kind, specifier, build=build.strip(), place=place)


def python_request(text: str, place: str) -> Request:
    """`3.8` means the series, as everyone says it; `auto` is a range that allows any."""
    typed = text.strip()
    try:
        kind, specifier = classify("*" if typed == "auto" else typed)
    except ValueError as error:
        raise ConfigError(
            f"{place}: '{text}' is not a Python version. Write 3.10, 3.10.4 or auto."
        ) from error
    if kind in ("exact", "series"):
        release = Version(specifier[2:].removesuffix(".*")).release
        if release[0] != 3 or (len(release) > 1 and release[1] < OLDEST_PYTHON):
            raise ConfigError(f"{place}: Python {typed} is not supported. Use 3.{OLDEST_PYTHON} or newer.")
        if len(release) < 3:
            kind, specifier = ("series", f"==3.{release[1]}.*") if len(release) == 2 else ("range", "")
    return Request("python", typed, kind, specifier, place=place)


@lru_cache(maxsize=2**16)
def python_satisfies(version: str, specifier: str) -> bool:
    """`<=3.8` takes in 3.8.20: a clause that names no patch release ignores it."""
    minor = ".".join(version.split(".")[:2])
    return all(
        satisfies(version if clause.version.removesuffix(".*").count(".") > 1 else minor, str(clause))
        for clause in SpecifierSet(specifier)
    )

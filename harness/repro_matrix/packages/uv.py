"""uv, run in a builder beside the Python that it installs for."""

import json
import re
import sys
import tomllib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version as installed_version
from pathlib import Path

from uv import find_uv_bin

from repro_matrix.errors import BrokenError
from repro_matrix.packages.builder import Builder, BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.index import Index, index_for
from repro_matrix.packages.network import certificates, patience, proxies
from repro_matrix.packages.tags import GLIBC, Target
from repro_matrix.results.run_result import timestamp
from repro_matrix.spec.cell import Environment, Resolution
from repro_matrix.store.store import Store, require_room
from repro_matrix.system.machine import Platform, host_platform
from repro_matrix.system.processes import Completed

RESOLUTIONS = {"highest": [], "lowest": ["--resolution", "lowest-direct"], "pre": ["--prerelease", "allow"]}
LARGE_DOWNLOAD = re.compile(r"^Downloading ([\w.-]+) \((\d{2,}\.\dMiB|[\d.]+GiB)\)$", re.MULTILINE)
"""What uv says as it begins one of 10 MiB or more."""
NO_BUILDS = {"UV_NO_BUILD_ISOLATION": "1", "PYTHONHASHSEED": "builds-are-refused"}
"""uv builds a source to learn what it requires. Python will not start with this seed, so uv reports the
source as unbuildable, and the solver has it built apart. uv's own --no-build would choose another release."""


def uv_binary(platform: Platform, index: Index, store: Store) -> Path:
    """Our own uv; or, where the engine is another system, the same release's wheel for that one."""
    store.require_room()  # every build and resolve begins here
    if sys.platform == "linux" and platform == host_platform():
        return Path(find_uv_bin())
    release = installed_version("uv")
    path = store.folder("tools") / f"uv-{release}-{platform}"
    if not path.exists():
        wheels = Target(11, platform).wheels(index.files("uv", release))
        if not wheels:
            raise BrokenError(f"the index has no uv {release} for {platform}. Upgrade uv.")
        with store.scratch() as scratch, zipfile.ZipFile(index.download(wheels[0], scratch)[0]) as wheel:
            binary = Path(
                wheel.extract(next(n for n in wheel.namelist() if n.endswith("scripts/uv")), scratch)
            )
            binary.chmod(0o755)
            binary.replace(path)
    return path


def free_space(builder: Builder) -> int:
    """Asked from inside, since the engine's disk may be on another machine. It holds the images too."""
    found = re.fullmatch(r"(\d+) (\d+)\s*", builder.run(["stat", "-fc", "%a %S", builder.store]).stdout)
    return int(found[1]) * int(found[2]) if found else sys.maxsize


@dataclass
class Problem:
    """What to resolve. The solver adjusts it between attempts."""

    requirements: list[str]
    cutoff: datetime | None
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    """These replace every requirement on their packages."""
    own_cutoffs: dict[str, datetime | None] = field(default_factory=dict)
    """Per package. None exempts it."""
    metadata: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """The requirements of releases whose own metadata uv cannot get."""
    resolution: Resolution = "highest"


@dataclass(frozen=True)
class Resolved:
    version: str
    wheel_hashes: Sequence[str]


@dataclass(frozen=True)
class Refusal:
    """uv's explanation, and what can be read from it."""

    text: str

    @property
    def unsolvable(self) -> bool:
        return "No solution found" in self.text

    @property
    def damaged(self) -> bool:
        return bool(re.search("Hash mismatch for|Failed to extract archive", self.text))

    @property
    def is_fault(self) -> bool:
        """Whether the index or the disk failed, which says nothing of the package."""
        return bool(re.search("Failed to fetch|Failed to download `|No space left on device", self.text))

    @property
    def lacks_platform(self) -> bool:
        return "matching platform tag" in " ".join(self.text.split())

    @property
    def too_young(self) -> list[str]:
        return re.findall(r"`([\w.-]+)` was filtered by\s+`exclude-newer", self.text)

    @property
    def yanked(self) -> list[str]:
        """The packages of which a yanked release was passed over."""
        return re.findall(r"([a-z0-9][\w.-]*)(?:[<>=!]\S*)? (?:was|were) yanked", self.reason)

    @property
    def undated(self) -> bool:
        return "is missing an upload date" in self.text

    @property
    def unreadable(self) -> list[tuple[str, str]]:
        return re.findall(r"Metadata for `([\w.-]+)` \(v(\S+)\) could not be parsed", self.text)

    @property
    def unbuildable(self) -> list[tuple[str, str]]:
        return re.findall(r"Failed to (?:download and )?build `([\w.-]+)==([^`\s]+)`", self.text)

    @property
    def reason(self) -> str:
        """The derivation alone: uv's hints name flags that are not ours."""
        body = self.text.partition("No solution found")[2].partition("\n")[2].partition("\nhint:")[0]
        return " ".join(body.replace("cause:", "", 1).split())

    @property
    def packages(self) -> set[str]:
        """Every word of the derivation that could be a package's name. uv lists them in no other form."""
        return set(re.findall(r"[a-z0-9][a-z0-9-]*", self.reason))


class Uv:
    def __init__(self, builder: Builder, source: BuilderSource, environment: Environment) -> None:
        self.builder = builder
        self.source = source
        self.environment = environment
        self.python = builder.python
        self.index = index_for(environment, source.store)
        binary = uv_binary(source.platform(), self.index, source.store)
        self.room = free_space(builder)
        require_room(self.room, "where packages are installed")
        self.program = builder.tool(binary)
        # Probes have a cache of their own, which is emptied when it is large and nobody holds its lock.
        self.cache = f"{builder.store}/{'uv' if source.lasting else 'uv-probes'}"
        self.launcher = () if source.lasting else ("flock", "--shared", f"{self.cache}.lock")
        builder.put({"ca.pem": certificates().read_bytes()})
        self.env = proxies() | {
            "SSL_CERT_FILE": self.path("ca.pem"),
            "UV_CACHE_DIR": self.cache,
            "UV_CONFIG_FILE": self.path("uv.toml"),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_HTTP_TIMEOUT": str(patience()),
            "UV_NO_PROGRESS": "1",
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
        }
        self._configure({})

    def path(self, name: str) -> str:
        return f"{self.builder.scratch}/{name}"

    def _configure(self, metadata: Mapping[tuple[str, str], list[str]]) -> None:
        addresses = self.index.addresses
        # The first index with a version that fits wins. An extra index's dates are missing or wrong
        # too often to filter on, so the solver holds its packages to the cutoff instead.
        lines = ['index-strategy = "unsafe-first-match"']
        for url in addresses.extra:
            lines += ["[[index]]", f"url = {json.dumps(url)}", "exclude-newer = false"]
        lines += ["[[index]]", f"url = {json.dumps(addresses.default)}", "default = true"]
        for (name, version), requires in metadata.items():
            lines += ["[[dependency-metadata]]", f'name = "{name}"', f'version = "{version}"']
            lines += [f"requires-dist = {json.dumps(requires)}"]
            extras = sorted({extra for line in requires for extra in re.findall(r'extra == "([^"]+)"', line)})
            lines += [f"provides-extras = {json.dumps(extras)}"]
        self.builder.put({"uv.toml": "\n".join(lines).encode()})

    def run(
        self, *arguments: str, python: str | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        """uv retries what the index refuses or cuts short, but not a file that arrives damaged."""
        command = (*self.launcher, self.program, *arguments, "--python", python or self.python)
        done = self.shell(*command, env=env)
        return self.shell(*command, env=env) if done.status and Refusal(done.stderr).damaged else done

    def shell(self, *command: str, env: Mapping[str, str] | None = None) -> Completed:
        done = self.builder.run(command, self.env | dict(env or {}), self._tell_of_downloads)
        return Completed(done.status, done.stdout, self.index.addresses.redact(done.stderr))

    def _tell_of_downloads(self, said: bytes) -> None:
        for name, size in LARGE_DOWNLOAD.findall(said.decode(errors="replace")):
            self.source.store.monitor.detail(f"download {name} ({size})")

    def compile(self, problem: Problem, target: Target) -> dict[str, Resolved] | Refusal:
        self._configure(problem.metadata)
        self.builder.put(
            {
                "wanted.in": "\n".join(problem.requirements).encode(),
                "held.in": "\n".join(problem.constraints).encode(),
                "forced.in": "\n".join(problem.overrides).encode(),
            }
        )
        arguments = ["pip", "compile", "wanted.in", "--constraints", "held.in", "--format", "pylock.toml"]
        arguments += ["--python-platform", f"{target.machine}-manylinux_2_{GLIBC}"]
        arguments += RESOLUTIONS[problem.resolution]
        if problem.overrides:
            arguments += ["--overrides", "forced.in"]
        if problem.cutoff:
            arguments += ["--exclude-newer", timestamp(problem.cutoff)]
            for name, own in problem.own_cutoffs.items():
                arguments += ["--exclude-newer-package", f"{name}={timestamp(own) if own else 'false'}"]
        env = None if self.source.trusted else NO_BUILDS
        done = self.run(*arguments, env=env)
        if env and "Failed to inspect Python interpreter" in done.stderr:
            # Python 3.6 reads the seed even when uv only asks about it. So ask without; uv keeps the answer.
            self.run("pip", "list")
            done = self.run(*arguments, env=env)
        if done.status:
            return Refusal(done.stderr)
        return {
            package["name"]: Resolved(
                package["version"],
                [w["hashes"]["sha256"] for w in package.get("wheels", ()) if "sha256" in w.get("hashes", ())],
            )
            for package in tomllib.loads(done.stdout).get("packages", ())
        }


@contextmanager
def open_uv(
    source: BuilderSource, environment: Environment, conda: CondaPackages, *, compiler: bool = False
) -> Iterator[Uv]:
    with source.builder(environment, conda, compiler=compiler) as builder:
        yield Uv(builder, source, environment)

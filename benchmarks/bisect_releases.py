"""Times a bisect of TensorFlow, beside the same probes made by hand.

The peers stop at the boundary. We also run both of its sides twice more, and find which package is to blame.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pairs import REPRO, parser, print_table, race, row, run
from peers import CASE, PACKAGE, PIP, PLAIN, Peers, container_of, locks_in, remove, set_up_peers
from uv import find_uv_bin

from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda
from repro_matrix.packages.lockfile import Lock
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform

CHECK = "test_add.py::test_as_reported"
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", CHECK)
BY_PIP, BY_UV = "a Dockerfile + pip per probe", "a bare uv venv per probe"


@dataclass(frozen=True)
class Probe:
    version: str
    outcome: str
    requirements: str
    image: str
    """Python and pip."""
    python: Path
    """The same Python, on this machine."""

    def check(self, *command: str | Path, cwd: Path) -> None:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        if {0: "good", 1: "bad"}.get(done.returncode, "unknown") != self.outcome:
            sys.exit(f"{self.version} is {self.outcome} for us, and not by hand:\n{done.stdout}{done.stderr}")


def ours(peers: Peers, good: str, bad: str) -> list[dict[str, Any]]:
    flags = (
        "--check",
        CHECK,
        "--package",
        PACKAGE,
        "--good",
        good,
        "--bad",
        bad,
        "--runtime=docker",
        "--json=-",
    )
    env = os.environ | {"REPRO_HOME": str(peers.store.root)}
    found = json.loads(run(*REPRO, "bisect", "case", *flags, cwd=peers.folder, env=env))
    (boundary,) = found["boundaries"]
    if not boundary["confirmed"]:
        sys.exit(found["markdown"])
    print(f"{boundary['before']} to {boundary['after']}, in {len(found['probes'])} probes", file=sys.stderr)
    return list(found["probes"])


def prepare(peers: Peers, made: Sequence[dict[str, Any]]) -> list[Probe]:
    """What the peers need to make our probes, from the locks that we resolved for them."""
    files = peers.store.folder("locks").glob("*.lock")
    locks = {
        (lock.packages[PACKAGE].version, lock.python): lock for f in files for lock in locks_in(f).values()
    }
    conda = {python: lock.conda for (_, python), lock in locks.items()}

    @cache
    def interpreters(python: str) -> tuple[str, Path]:
        Conda(peers.store, host_platform()).install(conda[python], peers.folder / python)
        image = peers.backend.images.python(PLAIN, conda[python])
        return peers.with_pip(image.tag), peers.folder / python / "bin/python"

    def probe(lock: Lock, outcome: str) -> Probe:
        return Probe(
            lock.packages[PACKAGE].version, outcome, peers.requirements(lock), *interpreters(lock.python)
        )

    return [probe(locks[each["version"], each["python"]], each["outcome"]) for each in made]


def by_pip(peers: Peers, probes: Sequence[Probe], images: list[str]) -> None:
    """With no bytecode, which one run would not repay."""
    case = peers.folder / "case"
    for probe in probes:
        images.append(peers.install(probe.image, f"{PIP} --no-compile", probe.requirements))
        probe.check(*container_of(images[-1], case), "python", *PYTEST, cwd=case)


def make_venv(peers: Peers, probe: Probe) -> Path:
    uv, venv = (find_uv_bin(), "--cache-dir", peers.folder / "uv"), peers.folder / "venv"
    run(*uv, "venv", "--clear", "--python", probe.python, venv)
    run(*uv, "pip", "install", "--python", venv, *peers.from_wheels, "-r", "-", input=probe.requirements)
    return venv / "bin/python"


def by_uv(peers: Peers, probes: Sequence[Probe]) -> None:
    for probe in probes:
        probe.check(make_venv(peers, probe), *PYTEST, cwd=peers.folder / "case")


def compare(peers: Peers, good: str, bad: str, rounds: int, with_pip: bool) -> list[str]:
    shutil.copytree(CASE, peers.folder / "case")
    probes = prepare(peers, ours(peers, good, bad))
    for probe in probes:
        make_venv(peers, probe)  # warms uv's cache
    images: list[str] = []

    def forget(_: str) -> None:
        """Locks and downloads stay, for all. No outcome does, and no bytecode."""
        shutil.rmtree(peers.store.folder("probes"))
        store = ("--network=none", f"--volume={STORE_VOLUME}:/store")
        run("docker", "run", "--rm", *store, probes[0].image, "rm", "-rf", "/store/uv-probes/bytecode")
        remove(images)

    contenders = {"repro": lambda: ours(peers, good, bad), BY_UV: lambda: by_uv(peers, probes)}
    times = race(contenders, rounds, forget)
    if with_pip:
        times |= race({BY_PIP: lambda: by_pip(peers, probes, images)}, 1, forget)
    return [row(f"Bisect TensorFlow {good} to {bad}", times, peer) for peer in times if peer != "repro"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--good", default="2.3.0", metavar="VERSION")
    options.add_argument("--bad", default="2.14.0", metavar="VERSION")
    options.add_argument("--with-pip", action="store_true", help="add one turn of Dockerfiles, which is slow")
    arguments = options.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        set_up_peers(Path(folder), Store(Path(folder, "home"), Monitor())) as peers,
    ):
        print_table(compare(peers, arguments.good, arguments.bad, arguments.rounds, arguments.with_pip))


if __name__ == "__main__":
    main()

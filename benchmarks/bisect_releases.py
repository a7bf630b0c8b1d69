"""Times a bisect of TensorFlow, beside the same probes made by hand.

A bisect finds the boundary, runs both of its sides twice more, and swaps packages to find the one to blame.
The peers do the same, from our locks. One row stops both clocks at the boundary.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from peers import CASE, PACKAGE, PIP, PLAIN, Peers, container_of, remove, set_up_peers
from pydantic import TypeAdapter
from uv import find_uv_bin

from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda
from repro_matrix.search import probes as search
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform

CHECK = "test_add.py::test_as_reported"
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", CHECK)
BY_PIP, BY_UV = "a Dockerfile + pip per probe", "a bare uv venv per probe"


@dataclass(frozen=True)
class Probe:
    version: str
    fails: bool
    runs: int
    requirements: str
    image: str
    """Python and pip."""
    python: Path
    """The same Python, on this machine."""

    def check(self, *command: str | Path, cwd: Path) -> None:
        for _ in range(self.runs):
            done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
            if done.returncode != int(self.fails):
                sys.exit(f"{self.version} ends another way by hand:\n{done.stdout}{done.stderr}")


def ours(peers: Peers, good: str, bad: str, *flags: str) -> float:
    """Bisect, and return the seconds until it began to confirm the boundary."""
    asked = (f"--check={CHECK}", f"--package={PACKAGE}", f"--good={good}", f"--bad={bad}", "--runtime=docker")
    start, moments, said = time.perf_counter(), [], ""
    with subprocess.Popen(
        [*REPRO, "bisect", "case", *asked, *flags],
        cwd=peers.folder,
        env=os.environ | {"REPRO_HOME": str(peers.store.root)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout:
            said += line
            if line.startswith("confirm "):
                moments.append(time.perf_counter() - start)
    if process.returncode or "The cause is in" not in said:
        sys.exit(said)
    return moments[0]


def prepare(peers: Peers) -> list[Probe]:
    """What the peers need to make the probes that our store has a record of, in the same order."""
    records = sorted(peers.store.folder("probes").glob("*.json"), key=os.path.getmtime)
    made = [TypeAdapter(search.Probe).validate_json(record.read_bytes()) for record in records]
    conda = {each.lock.python: each.lock.conda for each in made}

    @cache
    def interpreters(python: str) -> tuple[str, Path]:
        Conda(peers.store, host_platform()).install(conda[python], peers.folder / python)
        image = peers.backend.images.python(PLAIN, conda[python])
        return peers.with_pip(image.tag), peers.folder / python / "bin/python"

    def probe(ran: search.Probe) -> Probe:
        lock, fails = ran.lock, ran.runs[0][0].failure is not None
        version, requirements = lock.packages[PACKAGE].version, peers.requirements(lock)
        return Probe(version, fails, len(ran.runs), requirements, *interpreters(lock.python))

    return list(map(probe, made))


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


def by_uv(peers: Peers, probes: Sequence[Probe]) -> float:
    """Make the probes, and return the seconds until the first that confirms."""
    start, moments = time.perf_counter(), []
    for probe in probes:
        if probe.runs > 1:
            moments.append(time.perf_counter() - start)
        probe.check(make_venv(peers, probe), *PYTEST, cwd=peers.folder / "case")
    return moments[0]


def compare(peers: Peers, good: str, bad: str, rounds: int, with_pip: bool) -> list[str]:
    shutil.copytree(CASE, peers.folder / "case")
    ours(peers, good, bad, "--jobs=1")  # with one job it makes no probe on a guess
    probes = prepare(peers)
    shutil.rmtree(peers.store.folder("probes"))
    ours(peers, good, bad)  # locks the releases that it guesses at
    for probe in probes:
        make_venv(peers, probe)  # warms uv's cache
    images: list[str] = []

    def forget(_: str) -> None:
        """Locks and downloads stay, for all. No outcome does, and no bytecode."""
        shutil.rmtree(peers.store.folder("probes"))
        store = ("--network=none", f"--volume={STORE_VOLUME}:/store")
        run("docker", "run", "--rm", *store, probes[0].image, "rm", "-rf", "/store/uv-probes/bytecode")
        remove(images)

    to_boundary: dict[str, list[float]] = {"repro": [], BY_UV: []}
    contenders = {
        "repro": lambda: to_boundary["repro"].append(ours(peers, good, bad)),
        BY_UV: lambda: to_boundary[BY_UV].append(by_uv(peers, probes)),
    }
    times = race(contenders, rounds, forget)
    if with_pip:
        times |= race({BY_PIP: lambda: by_pip(peers, probes, images)}, 1, forget)
    work = f"Bisect TensorFlow {good} to {bad}, in {len(probes)} probes"
    medians = {name: statistics.median(each) for name, each in to_boundary.items()}
    whole = [row(work, times, peer) for peer in times if peer != "repro"]
    return [*whole, row("The same, as far as the boundary", medians, BY_UV)]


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

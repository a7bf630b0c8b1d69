"""Times building a TensorFlow image, and weighs six that differ in one small package.

Everything stands on a base of its own, so no image that was on the engine before lends us a layer.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from peers import CASE, PACKAGE, PIP, UV, Peers, locked, locks_in, remove, set_up_peers

from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store, home

SMALL = ("attrs", "click", "jinja2", "pillow", "pyyaml", "tqdm")
BY_PIP, BY_UV, BY_HAND = "Dockerfile + pip", "Dockerfile + uv", "a Dockerfile layered by hand"


def write_matrix(peers: Peers, name: str, version: str) -> None:
    parent = peers.backend.images.base(None).tag
    base = peers.build(
        f"FROM {parent}", f"LABEL {peers.label} repro-matrix.kind=peer", f"RUN echo {peers.label} >/run-id"
    )
    extras = {"alone": {}} | {small: {small: "*"} for small in SMALL}
    environments = {
        key: {"base": base, "packages": {name: version, **extra}} for key, extra in extras.items()
    }
    shutil.copytree(CASE, peers.folder / "cases/case")  # so that the locks have pytest
    (peers.folder / "matrix.yaml").write_text(json.dumps({"version": 1, "environments": environments}))


def ours(peers: Peers, *names: str) -> list[str]:
    cells = [f"--cell={name}/*" for name in names]
    built = json.loads(run(*REPRO, "build", "--runtime=docker", "--json=-", *cells, cwd=peers.folder))
    return [environment["image"] for environment in built["environments"]]


def megabytes(images: Sequence[str]) -> float:
    """`docker save` writes each distinct layer once, uncompressed, as the engine keeps it."""
    with subprocess.Popen(["docker", "save", *images], stdout=subprocess.PIPE) as saving:
        size = sum(map(len, iter(partial(saving.stdout.read, 1 << 20), b"")))
    if saving.returncode:
        sys.exit("docker save failed")
    return size / 1e6


def compare(peers: Peers, rounds: int, weigh: bool) -> list[str]:
    run(*REPRO, "lock", "--runtime=docker", cwd=peers.folder)
    locks = locks_in(peers.folder / "matrix.lock")
    whole = {name: peers.requirements(lock) for name, lock in locks.items()}
    rest = {name: peers.requirements(locks[name], less=locked(locks["alone"])) for name in SMALL}
    remove(ours(peers, "alone", *SMALL))  # our downloads are now as warm as theirs
    (python,) = peers.images("repro-matrix.kind=python")
    with_pip, with_uv = peers.with_pip(python), peers.with_uv(python)

    first: dict[str, list[str]] = {name: [] for name in (BY_PIP, BY_UV, "repro")}
    contenders = {
        BY_PIP: lambda: first[BY_PIP].append(peers.install(with_pip, PIP, whole["alone"])),
        BY_UV: lambda: first[BY_UV].append(peers.install(with_uv, UV, whole["alone"])),
        "repro": lambda: first["repro"].extend(ours(peers, "alone")),
    }
    building = race(contenders, rounds, lambda name: remove(first[name]))
    remove(first[BY_UV])

    (shared,) = first[BY_PIP]
    second: dict[str, list[str]] = {BY_HAND: [], "repro": []}
    contenders = {
        BY_HAND: lambda: second[BY_HAND].append(peers.install(shared, PIP, rest[SMALL[0]])),
        "repro": lambda: second["repro"].extend(ours(peers, SMALL[0])),
    }
    adding = race(contenders, rounds, lambda name: remove(second[name]))
    rows = [
        *(row("Build an image, bytecode included", building, peer) for peer in (BY_PIP, BY_UV)),
        row("Build another, with one small package more", adding, BY_HAND),
    ]
    if not weigh:
        return rows

    with ThreadPoolExecutor(2) as pool:
        six = {
            BY_PIP: list(pool.map(lambda name: peers.install(with_pip, PIP, whole[name]), SMALL)),
            BY_HAND: list(pool.map(lambda name: peers.install(shared, PIP, rest[name]), SMALL)),
            "repro": ours(peers, *SMALL),
        }
        sizes = dict(zip(six, pool.map(megabytes, six.values()), strict=True))
    work = "Disk for six images, with their base"
    return [*rows, *(row(work, sizes, peer, unit="MB") for peer in (BY_PIP, BY_HAND))]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--package", default=f"{PACKAGE}==2.14.0", metavar="NAME==VERSION")
    options.add_argument("--no-disk", action="store_true", help="only time the builds")
    arguments = options.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        set_up_peers(Path(folder), Store(home(), Monitor())) as peers,
    ):
        write_matrix(peers, *arguments.package.split("=="))
        print_table(compare(peers, arguments.rounds, not arguments.no_disk))


if __name__ == "__main__":
    main()

"""A new TensorFlow cell, to its first result: `repro run`, against a Dockerfile with uv and `docker run`.

Both start with the lock, the base and the Python, and with no package installed, unpacked or compiled. We
download from the index, while the Dockerfile takes the same wheels from this machine. This removes those
packages and all bytecode from the caches in the store's volume.
"""

import json
import tempfile
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from peers import PACKAGE, PLAIN, UV, Peers, container_of, locked, locks_in, remove, set_up_peers

from repro_matrix.backends.docker.volume import ENVIRONMENTS
from repro_matrix.monitor import Monitor
from repro_matrix.packages.uv import open_uv
from repro_matrix.store.store import Store, home

TEST = "import tensorflow as tf\ndef test_sum():\n    assert tf.reduce_sum(tf.ones(3)) == 3\n"
COMPILING, BARE = "Dockerfile + uv with bytecode", "Dockerfile + uv with none"


def compare(peers: Peers, version: str, rounds: int) -> list[str]:
    case = peers.folder / "cases/sum"
    case.mkdir(parents=True)
    (case / "test_sum.py").write_text(TEST)
    environments = {"e": {"packages": {PACKAGE: version}}}
    (peers.folder / "matrix.yaml").write_text(json.dumps({"environments": environments}))

    def ours() -> str:
        return run(*REPRO, "run", "--runtime=docker", "--json=-", cwd=peers.folder)

    tag = json.loads(ours())["results"][0]["image"]
    if peers.backend.images.has(tag):
        raise SystemExit(f"The engine has {tag}, so this cell is not new. Choose another --version.")
    (lock,) = locks_in(peers.folder / "matrix.lock").values()
    requirements, images = peers.requirements(lock), list[str]()
    with_uv = peers.with_uv(peers.backend.images.python(PLAIN, lock.conda).tag)

    def theirs(installer: str) -> None:
        images.append(peers.install(with_uv, installer, requirements))
        run(*container_of(images[-1], case), "python", "-m", "pytest", "-q", "-p", "no:cacheprovider")

    def forget(_: str) -> None:
        remove(images)
        with open_uv(peers.backend, PLAIN, lock.conda) as uv:
            folder = f"{uv.builder.store}/{ENVIRONMENTS}/{tag.partition(':')[2]}"
            uv.shell("rm", "-rf", folder, f"{uv.cache}/bytecode").require("remove the environment")
            uv.shell(uv.program, "cache", "clean", *locked(lock)).require("remove the downloads")

    contenders = {
        "repro": ours,
        COMPILING: lambda: theirs(UV),
        BARE: lambda: theirs(UV.removesuffix(" --compile-bytecode")),
    }
    medians = race(contenders, rounds, forget)
    return [row("A new TensorFlow cell, to its first result", medians, peer) for peer in (COMPILING, BARE)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--version", default="2.14.0", help=f"of {PACKAGE}")
    arguments = options.parse_args()
    store = Store(home(), Monitor())
    with tempfile.TemporaryDirectory() as folder, set_up_peers(Path(folder), store) as peers, store.holds:
        print_table(compare(peers, arguments.version, arguments.rounds))


if __name__ == "__main__":
    main()

"""50 isolated TensorFlow checks in a built image: `repro run`, against one `docker run` for each.

Both run one check at a time, in the same image.
"""

from pairs import parser, print_table, race, row, run
from workload import CHECKS, FILE, checked, project

from repro_matrix.backends.layout import PREFIX
from repro_matrix.packages.lockfile import TOOLING


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--sample",
        type=int,
        default=15,
        choices=range(1, CHECKS + 1),
        metavar="N",
        help=f"time this many of the peer's containers a round, and scale to {CHECKS} (default: 15)",
    )
    arguments = options.parse_args()
    sample = arguments.sample
    peer = "one `docker run` per check" + (f" (scaled from {sample})" if sample < CHECKS else "")
    with project("tensorflow", {}, 1) as (folder, result):
        folder.chmod(0o755)  # for the image's user
        start = ["docker", "run", "--rm", "--network=none", f"--volume={folder}:/work:ro", "--workdir=/work"]
        start.append(f"--env=PYTHONPATH={PREFIX}/{TOOLING}")  # where an image keeps pytest
        pytest = [*start, result["image"], "python", "-m", "pytest", "-q", "-p", "no:cacheprovider"]

        def containers() -> None:
            for number in range(1, sample + 1):
                run(*pytest, f"{FILE}::test_product[{number * CHECKS // sample}]")

        medians = race({"repro": lambda: checked(folder, 1), peer: containers}, arguments.rounds)
    medians[peer] *= CHECKS / sample
    print_table([row(f"{CHECKS} isolated TensorFlow checks in a built image", medians, peer)])


if __name__ == "__main__":
    main()

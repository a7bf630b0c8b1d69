"""Puts a lock's wheels on a Python image. A layer that another image already has is borrowed, not made."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from hashlib import sha256

from pydantic import TypeAdapter

from repro_matrix.backends import bytecode
from repro_matrix.backends.docker.builder import DockerBuilder
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.images import MAX_LAYERS, Image, Images, Loan
from repro_matrix.backends.docker.layers import Slice, Survey, divide
from repro_matrix.backends.docker.streams import layers_from
from repro_matrix.backends.layout import FOLDER, PREFIX
from repro_matrix.errors import BrokenError
from repro_matrix.packages.install import importable
from repro_matrix.packages.lockfile import Lock
from repro_matrix.store.store import Store, content_key

ROOT = f"{DockerBuilder.scratch}/root"
"""Where the wheels must have been installed, as if it were /."""
KEYS = "repro-matrix.layers"
"""The label that lists the keys of an image's layers of wheels, lowest first."""
BYTECODE = f"{DockerBuilder.store}/uv/bytecode"
PACK = (f"{PREFIX}/bin/python", "-IS", f"{DockerBuilder.scratch}/pack.py")


def _best_loan(images: Images, tag: str, slices: Sequence[Slice]) -> Loan | None:
    """Only from images named like ours, since one that is built on ours inherits its labels."""
    keys = {each.key for each in slices}
    loans = [
        Loan(image.digest, len(keys.intersection(image.labels[KEYS].split())))
        for image in images.labelled(tag.partition(":")[0], KEYS)
    ]
    return max((loan for loan in loans if loan.count), key=lambda loan: loan.count, default=None)


def pack(
    engine: Engine, store: Store, builder: DockerBuilder, lock: Lock, tag: str, labels: Mapping[str, str]
) -> Image:
    """The new image's parent is the builder's own."""
    images, script = Images(engine), (FOLDER / "pack.py").read_bytes()
    sites = importable(PREFIX.lstrip("/"), lock)
    compiler = bytecode.SCRIPT.read_bytes()
    builder.put({"pack.py": script, bytecode.SCRIPT.name: compiler})
    listing = builder.run([*PACK, "survey", ROOT, *sites]).require("list what was installed").stdout
    below = images.contents(builder.image).layers
    survey = TypeAdapter(Survey).validate_python(json.loads(listing))
    start = content_key(below, sha256(script + compiler).hexdigest())
    slices = divide(survey, lock, start, MAX_LAYERS - len(below))
    labels = {**labels, KEYS: " ".join(each.key for each in slices)}

    def load(loan: Loan | None) -> Image:
        plan = [each.files for each in slices[loan.count if loan else 0 :]]
        size = sum(survey.sizes[file] for files in plan for file in files)
        builder.require_room_for_images(2 * size)  # as tars, and unpacked
        builder.put({"plan.json": json.dumps(plan).encode()})
        builder.send_files()
        command = [*PACK, "write", ROOT, f"{builder.scratch}/plan.json", BYTECODE, *sites]
        with closing(layers_from(engine, builder.container, command)) as layers:
            return images.add_layers(builder.image, layers, tag, labels, loan)

    # Builds that start from one layer take turns, so that the first makes it and the others borrow it.
    with store.exclusive(slices[0].key):
        loan = _best_loan(images, tag, slices[:-1])
        try:
            return load(loan)
        except BrokenError:
            if not loan or images.find(loan.lender):
                raise
        return load(None)  # the lender was removed meanwhile

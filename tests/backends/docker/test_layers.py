"""How wheels are divided among layers, and that images on an engine do share them."""

import gc
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import DockerImageStore
from repro_matrix.backends.docker.images import Images
from repro_matrix.backends.docker.layers import BIG, Distribution, Survey, divide
from repro_matrix.backends.docker.streams import layers_from
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.lockfile import Lock, Package
from repro_matrix.store.store import Store
from support.cli import DOCKER
from support.engine import docker, inspect

FRAMEWORK = {
    "frame": (9 * BIG, ["arrays>=1", "Tiny_Dep", "plots; extra == 'all'"]),
    "arrays": (BIG, []),
    "tiny-dep": (1, ["frame"]),
    "pip": (1, []),
}


def divided(packages, room=100, hashes=None, common=()):
    """Each package has one file of its own name. Those in `common` also write a file called so."""
    found = [
        Distribution(
            f"site/{name.replace('-', '_')}-1.dist-info", "", requires, [name, *["common"] * (name in common)]
        )
        for name, (_, requires) in packages.items()
    ]
    sizes = {name: size for name, (size, _) in packages.items()} | {"common": 1}
    locked = {name: Package(version="1", sha256=[(hashes or {}).get(name, "0") * 64]) for name in packages}
    lock = Lock(python="3.11.0", as_of="2024-01-01T00:00:00Z", conda={}, packages=locked)
    return divide(Survey(sizes, found), lock, "below", room)


def test_the_biggest_package_and_its_needs_lie_below_all_else():
    alone, more = divided(FRAMEWORK), divided(FRAMEWORK | {"plots": (2 * BIG, ["arrays"]), "extra": (1, [])})
    assert [each.files for each in more] == [
        ["frame"],
        ["arrays"],
        ["pip", "tiny-dep"],
        ["plots"],
        ["common", "extra"],
    ]
    assert more[:3] == alone[:3]


def test_another_build_changes_its_layer_and_those_above():
    pairs = zip(divided(FRAMEWORK), divided(FRAMEWORK, hashes={"arrays": "1"}), strict=True)
    assert [one.key == other.key for one, other in pairs] == [True, False, False, False]


def test_a_file_that_two_packages_write_is_never_shared():
    alone = divided(FRAMEWORK, common=["frame"])
    fought = divided(FRAMEWORK | {"rival": (1, [])}, common=["frame", "rival"])
    assert (alone[0].files, fought[-1].files) == (["common", "frame"], ["common", "rival"])
    assert alone[0].key != fought[0].key


NAMES = st.sampled_from([f"p{number}" for number in range(30)])


@given(
    st.dictionaries(NAMES, st.tuples(st.sampled_from([1, BIG, 2 * BIG]), st.lists(NAMES, max_size=3))),
    st.integers(1, 30),
    st.sets(NAMES, max_size=3),
)
def test_every_file_lands_in_one_layer_however_little_room_there_is(packages, room, common):
    slices = divided(packages, room, common=common)
    assert sorted(file for each in slices for file in each.files) == sorted([*packages, "common"])
    assert len(slices) <= room
    assert slices == divided(dict(reversed(packages.items())), room, common=common)


def add_wheel(index, name, files):
    info = f"{name}-1.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    index._add(name, f"{name}-1-py3-none-any.whl", content.getvalue(), "2024-01-01", False)


@pytest.mark.docker
def test_images_built_at_once_share_a_big_package_and_outlive_each_other(repro, index, novel):
    files = {
        f"{novel}/__init__.py": "def where(): return where.__code__.co_filename",
        f"{novel}/python2.py": "print 'no'",
        f"{novel}/{'long' * 30}é/weights": bytes(BIG),
        f"{novel}-1.data/scripts/greet": "#!/bin/sh\necho hello",
    }
    add_wheel(index, novel, files)
    for name in ("zzone", "zztwo"):
        index.add(name, "1", "2024-01-01")
    repro.matrix(
        **{n: f"packages: {{{novel}: 1, {n}: 1}}, index: ['{index.url}']" for n in ("zzone", "zztwo")}
    )

    one, two = (item["image"] for item in repro("build", "--jobs", "2", *DOCKER).data["environments"])

    ours, theirs = (inspect(image)["RootFS"]["Layers"] for image in (one, two))
    assert ours[:-1] == theirs[:-1]
    keys = inspect(two)["Config"]["Labels"]["repro-matrix.layers"].split()
    assert len(keys) == 3  # the big package, pip and setuptools, the rest
    docker("rmi", one)
    code = f"import {novel}, zztwo; print({novel}.where())"
    script = f'greet; python -vc "{code}" 2>&1 | grep -E "^/|code object from /"; find /opt -name weights'
    greeting, source, weights = docker("run", "--rm", "--pull=never", two, "sh", "-c", script).split()
    assert (greeting, source) == ("hello", f"/opt/python/lib/python3.11/site-packages/{novel}/__init__.py")
    assert weights.endswith("é/weights")


@pytest.mark.docker
@pytest.mark.parametrize(
    ("script", "words"),
    [("echo 1024; head -c 1024 /dev/zero; echo no room >&2; exit 1", "no room"), ("echo 1024", "cut short")],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the SDK leaves a stream's socket to the collector
def test_a_packer_that_fails_leaves_no_image(home, novel, script, words):
    engine = Engine(Monitor())
    parent = DockerImageStore(engine, Store(home, engine.monitor)).base(None).tag
    with docker_builder(engine, parent) as builder, pytest.raises(BrokenError, match=words):
        Images(engine).add_layers(
            parent, layers_from(engine, builder.container, ["sh", "-c", script]), novel, {}
        )
    assert not Images(engine).find(novel)
    engine.api.close()
    gc.collect()

"""Where engines differ, on the machine's Docker, the newest one with the containerd store, and Podman."""

import hashlib
import io
import os
import re
import sys
import time
import uuid
from contextlib import closing

import pytest

from repro_matrix.backends.docker.backend import WRONG_HASH
from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.disk import engine_items, usage_name
from repro_matrix.backends.docker.engine import KIND_LABEL, Engine
from repro_matrix.backends.docker.image_store import DockerImageStore
from repro_matrix.backends.docker.images import Loan, measured
from repro_matrix.backends.images import Contents
from repro_matrix.errors import BrokenError, UnavailableError
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store
from repro_matrix.system.archives import packed
from support.cli import DOCKER, x86_only
from support.private_engine import PrivatePodman
from support.sites import NEWEST_DOCKER, sites

ENGINES = pytest.mark.parametrize("site", sites("docker", NEWEST_DOCKER, "podman"), indirect=True)
OWN_ENGINES = pytest.mark.parametrize("site", sites(NEWEST_DOCKER, "podman"), indirect=True)
ON_CONTAINERD = pytest.mark.parametrize("site", sites(NEWEST_DOCKER), indirect=True)
MEBIBYTE = 2**20


@pytest.fixture
def site(request, open_site, monkeypatch):
    """Reached through DOCKER_HOST, so Podman must be known by what it answers."""
    opened = open_site(request.param)
    for name, value in (opened.engine.env if opened.engine else {}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("REPRO_PULL", os.environ.get("REPRO_PULL", "never"))
    return opened


@pytest.fixture
def engine(site):
    with closing(Engine(Monitor())) as opened:
        yield opened


@pytest.fixture
def images(engine, tmp_path):
    return DockerImageStore(engine, Store(tmp_path, Monitor()))


@pytest.fixture
def tags(images):
    names = [f"repro-matrix/test:{uuid.uuid4().hex}" for _ in range(3)]
    yield names
    for name in reversed(names):
        images.remove(name)


def layer(**files):
    with packed(files) as archive:
        return measured(io.BytesIO(archive.read()))


@ENGINES
def test_a_borrowed_layer_does_not_travel_and_outlives_its_lender(engine, images, tags, monkeypatch):
    base, sent, load = images.base(None).tag, [], engine.api.load_image
    images.add_layers(base, [layer(lent=os.urandom(MEBIBYTE)), layer(kept=b"")], tags[0], {})
    with monkeypatch.context() as watched:
        watched.setattr(engine.api, "get_image", None)
        watched.setattr(engine.api, "load_image", lambda data: load(sent.append(len(c)) or c for c in data))
        images.add_layers(base, [layer(own=b"own")], tags[1], {}, Loan(tags[0], 1))
    images.remove(tags[0])

    assert sum(sent) < MEBIBYTE / 16
    with docker_builder(engine, tags[1], sealed=True) as builder:
        seen = builder.run(["sh", "-c", "wc -c < /lent; cat /own; test ! -e /kept"])
    assert (seen.status, seen.stdout.split()) == (0, [str(MEBIBYTE), "own"])
    # As an offline bundle does it.
    copy = images.assemble(images.contents(tags[1]), images.layers(tags[1]), tags[2], {}, images.platform)
    assert images.contents(copy.tag) == images.contents(tags[1])


@ENGINES
def test_a_layer_that_is_not_as_listed_leaves_no_image(site, images, tags):
    listed = Contents([hashlib.sha256(os.urandom(8)).hexdigest()], {})
    with pytest.raises(BrokenError) as refusal:
        images.assemble(listed, [layer(other=os.urandom(8))], tags[0], {}, images.platform)
    assert re.search(WRONG_HASH, str(refusal.value))
    assert (images.find(tags[0]), "repro-matrix/draft" in site.docker("images")) == (None, False)


@OWN_ENGINES
def test_a_shared_layer_is_charged_once_and_our_images_can_be_evicted(engine, images, tags, tmp_path):
    store, base, ours = Store(tmp_path, Monitor()), images.base(None).tag, {KIND_LABEL: "environment"}
    images.add_layers(base, [layer(big=os.urandom(8 * MEBIBYTE)), layer(one=b"1")], tags[0], ours)
    images.add_layers(base, [layer(two=b"2")], tags[1], ours, Loan(tags[0], 1))
    for tag in tags[:2]:
        store.usage.stamp(usage_name(engine, tag))

    with closing(Engine(Monitor())) as later:
        items = [item for item in engine_items(later, store) if item.name in tags]
        copies = 2 if later.has_containerd_store else 1
        assert sorted(round(item.size / MEBIBYTE) for item in items) == [0, 8 * copies]
        assert all(item.used for item in items)
        assert [item.remove() for item in items] == [True, True]
    assert not any(map(images.find, tags))


@ON_CONTAINERD
@x86_only
def test_a_base_counts_by_its_content_and_must_be_for_this_processor(images, tags):
    contents = Contents((), {"OWN": "yes"})
    for tag, platform in zip(tags, ("linux-x86_64", "linux-x86_64", "linux-aarch64"), strict=True):
        images.assemble(contents, [layer(file=b"same")], tag, {}, platform)
    built, rebuilt = (images.base(tag) for tag in tags[:2])

    assert (built.content == rebuilt.content, built.digest == rebuilt.digest) == (True, False)
    with pytest.raises(UnavailableError, match="is for arm64, and not linux-x86_64"):
        images.base(tags[2])


@ON_CONTAINERD
def test_an_index_on_loopback_is_explained_where_a_builder_has_another_network(
    site, repro, index, engine, images
):
    repro.env |= site.env | index.as_default()
    findings = {each["name"]: each for each in repro("doctor", *DOCKER).data["findings"]}
    with docker_builder(engine, images.base(None).tag) as builder:
        script = f"echo {index.url} >&2; : </dev/tcp/{index.address.replace(':', '/')}"
        failed = builder.run(["bash", "-c", script])

    assert "the containerd image store" in findings["runtime"]["detail"]
    assert (findings["index"]["status"], findings["base"]["status"]) == ("ok", "problem")
    assert "cannot use the package index" in findings["base"]["detail"]
    assert "cannot reach its loopback address" in failed.tail(1)


def program(folder, name, script):
    path = folder / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"{path.parent}:{os.environ['PATH']}"


@pytest.mark.docker
def test_an_engine_is_reached_over_ssh(repro, tmp_path):
    """In place of `ssh` stands a script, which runs the remote command here."""
    outer = os.environ.get("DOCKER_HOST", "")
    script = f'echo "$@" > {tmp_path}/asked; while [ "$1" != box ]; do shift; done; shift\n'
    script += f'DOCKER_HOST={outer} exec "$@"'
    repro.env |= {"PATH": program(tmp_path, "ssh", script), "DOCKER_HOST": "ssh://me@box:2222"}
    repro.matrix(e="")
    repro.write("cases/c/repro.py", "print('far away')")

    assert repro("run", *DOCKER).only["verdict"] == "passed"
    assert (tmp_path / "asked").read_text().endswith("-p 2222 -l me -- box docker system dial-stdio\n")


@pytest.mark.parametrize("name", sites("podman"))
def test_with_no_docker_auto_starts_podmans_service_and_ends_it(name, repro, home, tmp_path):
    with closing(PrivatePodman(home)) as podman:
        apart = f'echo $$ > {tmp_path}/pid; exec unshare --net --mount {podman.programs}/{name} "$@"'
        repro.env |= podman.variables() | {"PATH": f"{program(tmp_path, name, apart)}:{podman.programs}"}
        repro.env |= {"DOCKER_HOST": "", "DOCKER_CONTEXT": "", "DOCKER_CONFIG": str(tmp_path)}
        hide = "import docker.constants as c; c.DEFAULT_UNIX_SOCKET = 'unix:///none'"
        repro.program = [sys.executable, "-c", f"{hide}; import repro_matrix.__main__"]

        findings = {each["name"]: each["detail"] for each in repro("doctor").data["findings"]}

        assert findings["runtime"].startswith("podman 5.")
        while os.path.exists(f"/proc/{(tmp_path / 'pid').read_text().strip()}/ns/net"):
            time.sleep(0.05)

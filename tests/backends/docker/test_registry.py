import base64
import json
import re
import subprocess
import time

import pytest

from support.cli import DOCKER, HOST, LOCAL
from support.engine import docker, inspect

ACCOUNT = "user:$2b$04$gHwLblNl6UWhSpjiXFor8e81e97i3aYIwXKXnp6ox7/sPTbMuHqGe"
"""Its password is `secret`."""


class Registry:
    """Debian's docker-registry, on loopback, which the engine trusts without TLS."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "accounts").write_text(ACCOUNT)
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "http": {"addr": "127.0.0.1:0"},
            "auth": {"htpasswd": {"realm": "test", "path": str(folder / "accounts")}},
        }
        (folder / "settings.yml").write_text(json.dumps(settings))
        with (folder / "log").open("w") as log:
            command = ["docker-registry", "serve", folder / "settings.yml"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while not (found := re.search(r"listening on ([\d.]+:\d+)", (folder / "log").read_text())):
            assert self.process.poll() is None, (folder / "log").read_text()
            time.sleep(0.1)
        self.address = found[1]
        login = {self.address: {"auth": base64.b64encode(b"user:secret").decode()}}
        (folder / "config.json").write_text(json.dumps({"auths": login}))
        self.env = {"REPRO_REGISTRY": f"{self.address}/Team", "DOCKER_CONFIG": str(folder)}

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def registry(tmp_path):
    served = Registry(tmp_path / "registry")
    yield served
    served.close()


@pytest.mark.docker
def test_one_machine_pushes_and_another_pulls_in_place_of_building(repro, registry, index, novel, tmp_path):
    index.add(novel, "1.0", "2023-03-01")
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py", f"import {novel}")
    assert repro("lock", *DOCKER).status == 0  # the base is here now, so only our registry is ever asked
    repro.env |= registry.env | {"REPRO_PULL": ""}

    absent = repro("build", *DOCKER, "--push")
    assert (absent.status, "build e" in absent.text, "not pulled" in absent.text) == (0, True, False)
    image = absent.data["environments"][0]["image"]
    built = inspect(image)
    assert built["RepoTags"] == [image]

    (tmp_path / "config.json").write_text("{}")
    refused = repro("build", *DOCKER, "--push", env={"DOCKER_CONFIG": str(tmp_path)})
    assert refused.status == 3
    assert f"docker login {registry.address}" in refused.error

    docker("rmi", image)
    index.requests.clear()
    pulled = repro("run", *DOCKER, env={"REPRO_HOME": str(tmp_path / "another")})
    assert (pulled.only["verdict"], pulled.only["image"]) == ("passed", image)
    assert ("build e" in pulled.text, index.requests) == (False, [])
    assert (inspect(image)["Id"], inspect(image)["RepoTags"]) == (built["Id"], [image])

    docker("rmi", image)
    forbidden = repro("build", *DOCKER, env={"REPRO_PULL": "never"})
    assert (forbidden.status, "build e" in forbidden.text) == (0, True)
    assert "REPRO_PULL is 'never'" in forbidden.text

    docker("rmi", image)
    registry.close()
    silent = repro("build", *DOCKER, "--push")
    assert "Images are built here" in silent.text
    assert (silent.status, inspect(image)["RepoTags"]) == (3, [image])
    assert "could not push" in silent.error


@pytest.mark.parametrize(
    ("value", "flags", "said"),
    [
        ("", DOCKER, "Set REPRO_REGISTRY"),
        ("team", DOCKER, "HOST[:PORT][/PATH]"),
        ("http://user:secret@127.0.0.1:1", DOCKER, "docker login"),
        ("127.0.0.1:1", LOCAL, "--runtime docker"),
        ("127.0.0.1:1", HOST[:2], "--runtime docker"),
    ],
)
def test_a_push_that_cannot_work_is_refused_before_anything_is_built(repro, value, flags, said):
    repro.matrix(e="")
    outcome = repro("build", *flags, "--push", env={"REPRO_REGISTRY": value})
    assert (outcome.status, said in outcome.error, "secret" in outcome.text) == (2, True, False)
    assert not (repro.folder / "matrix.lock").exists()

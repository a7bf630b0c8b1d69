import gc
import json
import os
import uuid

import pytest

from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.monitor import Monitor
from support.cli import DOCKER, LOCAL, ROOT, log_of
from support.engine import default_base, docker, inspect

NO_NETWORK = {f"{scheme}_proxy": "http://127.0.0.1:9" for scheme in ("http", "https", "all")} | {
    "no_proxy": ""
}


@pytest.fixture
def image(repro):
    repro.matrix(e="packages: {six: 1.16.0}")
    return repro("build", *DOCKER).data["environments"][0]["image"]


@pytest.fixture
def base(image):
    return default_base()


@pytest.mark.docker
def test_an_image_works_without_us_and_says_what_it_holds(image):
    code = (
        "import getpass, os, six; print(getpass.getuser(), six.__version__, os.path.exists(six.__cached__))"
    )
    assert docker("run", "--rm", "--pull=never", image, "python", "-c", code).split() == [
        "repro",
        "1.16.0",
        "True",
    ]
    imports = "python -v -c 'import json, subprocess, six' 2>&1 | grep 'code object from /'; true"
    assert docker("run", "--rm", "--pull=never", image, "sh", "-c", imports) == ""  # nothing is compiled
    assert "pip" in docker("run", "--rm", "--pull=never", image, "pip", "--version")
    labels = inspect(image)["Config"]["Labels"]
    assert json.loads(labels["repro-matrix.packages"])["six"] == "1.16.0"
    assert labels["repro-matrix.base"].startswith("sha256:")
    assert image.endswith(labels["repro-matrix.key"])


@pytest.mark.docker
def test_images_are_keyed_by_content_alone(repro, image):
    repro.matrix(other="packages: {Six: '==1.16.0'}, devices: [cpu-x2]", differs="packages: {six: 1.15.0}")
    other, differs = (item["image"] for item in repro("build", *DOCKER).data["environments"])
    assert other == image != differs


@pytest.mark.parametrize("runtime", [DOCKER, LOCAL], ids=["docker", "local"])
def test_a_second_run_resolves_and_builds_nothing_and_needs_no_network(repro, runtime):
    repro.matrix(e="packages: {six: latest}")
    repro.write("cases/c/test_a.py", "def test_a(): import six")
    first = repro("run", *runtime)
    second = repro(
        "run", *runtime, env=NO_NETWORK | {key.upper(): value for key, value in NO_NETWORK.items()}
    )
    assert (second.status, second.only["image"]) == (0, first.only["image"])
    assert [line.split()[0] for line in second.text.splitlines() if line.endswith("...")] == ["run"]


@pytest.mark.docker
def test_a_token_reaches_the_index_and_nothing_else(repro, index, novel):
    index.token = token = uuid.uuid4().hex
    index.add(novel, "1.0", None)
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['http://user:${{TOKEN}}@{index.address}/simple']")
    repro.write("cases/c/repro.py", f"import os, {novel}\nprint(os.environ)")

    unset, wrong = repro("lock", *DOCKER), repro("lock", *DOCKER, env={"TOKEN": "wrong-token"})
    run = repro("run", *DOCKER, env={"TOKEN": token})

    assert "the variable TOKEN, which is not set" in unset.error
    assert "401" in wrong.error
    assert "wrong-token" not in wrong.text
    assert run.only["verdict"] == "passed"
    repro("build", *DOCKER, env={"TOKEN": token})
    kept = [run.text, json.dumps(run.data), log_of(run.only), (repro.folder / "matrix.lock").read_text()]
    assert token not in "".join([*kept, json.dumps(inspect(run.only["image"]))])
    search = f"grep -rlF {token} /opt/python/lib/*/site-packages /etc /mnt /tmp /root; true"
    assert docker("run", "--rm", "--pull=never", "--user=0", run.only["image"], "sh", "-c", search) == ""


@pytest.mark.docker
def test_apt_packages_are_installed_and_recorded(repro):
    repro.matrix(good="apt: [hello]", bad="apt: [no-such-debian-package]")
    repro.write("cases/c/repro.py", "import subprocess\nsubprocess.check_call(['hello'])")
    results = repro("run", *DOCKER).by_cell
    assert results["good/cpu"]["verdict"] == "passed"
    assert results["good/cpu"]["apt"]["hello"][0].isdigit()
    assert results["bad/cpu"]["verdict"] == "broken"
    assert "no-such-debian-package" in results["bad/cpu"]["reason"]


@pytest.mark.docker
def test_a_users_base_is_used_and_never_pulled_by_accident(repro, base, novel):
    dockerfile = f'FROM {base}\nENV FROM_BASE=yes\nLABEL test={novel}\nENTRYPOINT ["false"]'
    docker("build", "--tag", novel, "-", input=dockerfile)
    try:
        repro.matrix(own=f"base: {novel}", missing=f"base: {novel}-missing")
        repro.write("cases/c/repro.py", "import os\nassert os.environ['FROM_BASE'] == 'yes'")
        results = repro("run", *DOCKER, env={"REPRO_PULL": "never"}).by_cell
        assert (results["own/cpu"]["verdict"], results["own/cpu"]["base"]) == ("passed", inspect(novel)["Id"])
        repro("build", "--cell", "own/*", *DOCKER)
        assert docker("run", "--rm", "--pull=never", results["own/cpu"]["image"], "python", "-V").startswith(
            "Python"
        )
        assert "is not on the engine" in results["missing/cpu"]["reason"]
    finally:
        docker(
            "rmi", *docker("images", "--format={{.Repository}}:{{.Tag}}", f"-f=label=test={novel}").split()
        )


@pytest.mark.docker
def test_the_system_template_is_a_real_dockerfile(image, base, novel):
    template = (ROOT / "dockerfiles/system.Dockerfile").read_text()
    docker("build", "--force-rm", "--tag", novel, f"--build-arg=PARENT={base}", "-", input=template)
    try:
        by_docker, by_us = (inspect(name)["Config"] for name in (novel, image))
        assert all(
            sorted(by_docker[key]) == sorted(by_us[key]) for key in ("Env", "User", "WorkingDir", "Cmd")
        )
    finally:
        docker("rmi", novel)


@pytest.mark.docker
def test_a_build_step_closes_its_socket_without_the_garbage_collector(base):
    def open_files():
        engine.api.close()  # its idle connections
        return len(os.listdir("/proc/self/fd"))

    engine = Engine(Monitor())
    gc.disable()
    try:
        with docker_builder(engine, base) as builder:
            before = open_files()
            assert builder.run(["echo", "a"]).stdout == "a\n"
            assert open_files() <= before
    finally:
        gc.enable()
        engine.api.close()

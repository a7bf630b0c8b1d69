"""The standalone Dockerfile, built by `docker build` with no context."""

import json
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest
import requests.utils
from hypothesis import example, given
from hypothesis import strategies as st

from repro_matrix.backends.docker.image_store import BOOTSTRAPPED_BASE
from repro_matrix.backends.layout import DEFAULT_BASE
from repro_matrix.exports.embedding import instructions, writing
from repro_matrix.packages.network import Indexes, certificates
from support.cli import PYTHON
from support.engine import docker


def own_certificates():
    """Those of this machine that are not public. An argument has no room for them all."""

    def read(path):
        found = re.findall(
            r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", Path(path).read_text()
        )
        return {"".join(text.split()): text for text in found}

    public = read(requests.utils.DEFAULT_CA_BUNDLE_PATH)
    return "\n".join(text for key, text in read(certificates()).items() if key not in public)


@pytest.fixture
def build():
    tag = f"repro-test/standalone:{uuid.uuid4().hex[:12]}"

    def build_it(text, **arguments):
        arguments |= {
            "BASE": DEFAULT_BASE if docker("images", "--quiet", DEFAULT_BASE) else BOOTSTRAPPED_BASE,
            "CA_CERT": own_certificates(),
            "PIP_INDEX_URL": Indexes.expand((), "").default,
            "CONDA_CHANNEL": os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge",
        }
        flags = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        command = ["docker", "build", "--force-rm", "--no-cache", "--network", "host", "-t", tag, *flags, "-"]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        stages.extend(re.findall(r"---> ([0-9a-f]{12})\nStep \S+ : FROM", done.stdout))
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return tag

    stages = []
    yield build_it
    for image in (tag, *reversed(stages)):
        subprocess.run(["docker", "rmi", image], capture_output=True)


@pytest.mark.docker
def test_it_builds_the_very_lock_and_runs_the_chosen_checks(repro, export, index, build):
    index.add("zzprivate", "1.0", "2021-03-01")
    packages = "{six: 1.15.0, zzprivate: 1.0}"
    repro.matrix(
        e=f"""packages: {packages}, env: {{WORD: "it's $HOME"}}, index: ['{index.url}']""",
        gpu="default: false, devices: [cuda]",
    )
    repro.write("cases/c/weights.bin").write_bytes(bytes(range(256)) * 600)
    repro.write("cases/c/large.bin").write_bytes(bytes(2**20))
    repro.write("cases/c/case.yaml", "checks: {'test_a.py::test_gpu': {needs: {device: cuda}}}")
    repro.write("cases/c/repro.py", "# é\nimport six\nraise KeyError(six.__version__)\n")
    repro.write(
        "cases/c/test_a.py",
        """
        import os, zzprivate

        def test_surroundings():
            assert os.getuid() and os.environ["WORD"] == "it's $HOME"
            assert open("weights.bin", "rb").read() == bytes(range(256)) * 600

        def test_gpu():
            assert False
        """,
    )
    made = export("dockerfile", "-o", "Dockerfile")
    text = (repro.folder / "Dockerfile").read_text()
    assert (made.status, made.data["cell"], made.data["dockerfile"]) == (0, "e/cpu", text)
    assert index.address not in text
    assert "large.bin" in made.text

    image = build(text, PIP_EXTRA_INDEX_URL=index.url)
    ran = subprocess.run(
        ["docker", "run", "--rm", "--network", "none", image], capture_output=True, text=True
    )
    assert ran.returncode == 1
    assert "KeyError: '1.15.0'" in ran.stdout
    assert re.findall(r"== c (\S+) failed", ran.stdout) == ["repro.py"]
    assert ran.stdout.endswith("== 1 failed, 1 passed\n")
    listed = json.loads(
        docker("run", "--rm", "--network", "none", image, "python", "-m", "pip", "list", "--format", "json")
    )
    locked = repro("plan").data["cells"][0]["locked"]["packages"]
    assert {package["name"]: package["version"] for package in listed} == locked
    assert index.address not in docker("history", "--no-trunc", image)


@pytest.mark.docker
def test_it_takes_one_environment_and_says_what_it_cannot_carry(repro, export):
    repro.matrix(a="as_of: 2024-01-01, devices: [emulated], data: {weights: w}", b="")
    repro.write("cases/c/repro.py")
    several = export("dockerfile")
    assert several.status == 2
    assert several.error.endswith("--cell:\n  a\n  b")
    with export.start("dockerfile", "--cell", "a") as process:
        text, _ = process.communicate()
    assert text.startswith("# Written by")
    assert f"'python {PYTHON}." in text
    assert "# It cannot carry the emulated GPU" in text
    assert "# It cannot carry the data 'weights'" in text


@given(st.binary() | st.text().map(lambda text: f"{text}\n".encode()))
@example(b"")
@example(b"# comment\n\n'quoted' \\\n$HOME `x` %s\t\n")
@example((b"'" * 100 + b"\n") * 1000)
@example(bytes(200_000))
def test_an_embedded_file_comes_back_byte_for_byte(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("embedded") / "a b" / "it's"
    for command in f"\n{instructions(writing(str(path), content))}".replace("\\\n", "").split("\nRUN ")[1:]:
        assert "\n" not in command
        subprocess.run(["sh", "-c", command], check=True)
    assert path.read_bytes() == content

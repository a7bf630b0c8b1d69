"""Bundles and Dockerfiles that hold a project, and packages from git or a path."""

import io
import json
import re
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from support.cli import LOCAL
from support.index import wheel
from support.offline import offline_variables
from support.repositories import GitRepository, package_files

pytestmark = pytest.mark.tool
SECRET = "hunter2hunter2"
CHECK = """
import lib_code, mine_code, near, pathlib
assert pathlib.Path("notes/new.txt").exists()
raise ValueError(lib_code.WORD + mine_code.WORD + near.VERSION)
"""


@pytest.fixture
def failing(repro, index, tmp_path):
    """A project whose command fails, with a package from git, one from a path, and secrets all around."""
    upstream, own = GitRepository(tmp_path / "upstream"), GitRepository(tmp_path / "own")
    upstream.commit("2023-01-01", package_files("lib", "WORD = 'theirs'"))
    files = package_files("mine", "WORD = 'ours'") | {"run.py": CHECK, ".gitignore": "*.log\n"}
    files |= {"cases/run/case.yaml": "commands: {run: python run.py}", ".netrc": SECRET}
    own.commit("2023-01-01", files | {"requirements-dev.txt": f"-i https://ada:{SECRET}@example.invalid\n"})
    shutil.copytree(own.folder, repro.folder, dirs_exist_ok=True)
    for name in ("debug.log", "cases/run/old.log", ".env", ".aws/credentials", "deploy.pem", "../outside"):
        repro.write(name, SECRET)
    (repro.folder / "link").symlink_to("../outside")
    repro.write("notes/new.txt", "not yet added")
    (tmp_path / "near-1.0-py3-none-any.whl").write_bytes(wheel("near", "1.0"))
    packages = f"{{lib: ['git+{upstream.folder.as_uri()}@main'], near: ../near-1.0-py3-none-any.whl}}"
    repro.write("matrix.yaml", f"cases: [cases]\nenvironments: {{a: {{project: ., packages: {packages}}}}}")
    repro.env |= offline_variables(tmp_path / "conda", index) | {"REPRO_HOME": str(tmp_path / "store")}
    return repro


def test_a_bundle_replays_with_nothing_of_its_makers_and_neither_export_holds_a_secret(
    failing, edited, tmp_path
):
    assert failing("export bundle", "-o", "../sent.zip", *LOCAL).status == 0
    dockerfile = failing("export dockerfile", *LOCAL).data["dockerfile"]
    for name in ("upstream", "store", ".git"):
        shutil.rmtree((failing.folder if name == ".git" else tmp_path) / name)
    (failing.folder / "mine_code.py").unlink()

    replayed = failing("replay", "../sent.zip", *LOCAL).data

    assert replayed["verdict"] == "reproduced"
    assert [(r["cell"], r["failure"]["message"]) for r in replayed["results"]] == [
        ("a/lib-git@main/cpu", "theirsours1.0")
    ]
    with zipfile.ZipFile(tmp_path / "sent.zip") as bundle:
        contents = {name: bundle.read(name) for name in bundle.namelist()}
    for content in (*contents.values(), dockerfile.encode(), *_embedded(dockerfile, tmp_path).values()):
        assert SECRET.encode() not in content
        assert str(tmp_path).encode() not in content

    source = next(name for name in contents if name.endswith(".whl"))
    tampered = edited(members={source: wheel("near", "1.0", code="print()")}, source="../sent.zip")
    assert "does not match its hash in the lock" in failing("replay", tampered, *LOCAL).error
    bare = edited(lambda manifest: manifest.pop("sources"), source="../sent.zip")
    assert "it lacks the files of lib" in failing("replay", bare, *LOCAL).error


def _embedded(dockerfile, folder):
    """The files of the archive that the Dockerfile writes."""
    instruction = re.search(r"RUN (mkdir -p /tmp && : > /tmp/carried.*?)\nRUN printf", dockerfile, re.DOTALL)
    subprocess.run(["sh", "-c", instruction[1].replace("/tmp/carried", f"{folder}/carried")], check=True)
    with tarfile.open(fileobj=io.BytesIO((folder / "carried.tar.xz").read_bytes())) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    assert [step["name"] for step in json.loads(files["plan.json"])["projects"]] == ["a projéct"]
    return files

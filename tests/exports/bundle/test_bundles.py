"""Exporting and replaying, against the real engine."""

import getpass
import hashlib
import io
import json
import shlex
import socket
import tarfile
import zipfile

import pytest

from support.cli import DOCKER, FIXTURES, HOST, LOCAL, PYTHON, x86_only
from support.cuda import TINY_FRAMEWORK
from support.engine import default_base, docker, images_holding

STORED = FIXTURES / "bundle-1/six-moves.repro.zip"
SCRIPT = "cases/0/six-moves/repro.py"


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def differences(outcome, kind):
    return {
        d["name"]: (d["recorded"], d["replayed"]) for d in outcome.data["differences"] if d["kind"] == kind
    }


def forget(package):
    for image in images_holding(package):
        docker("rmi", "--force", image)
    remove = """for it in /s/environments/*/lib/*/site-packages/"$0"*; do
        if test -e "$it"; then rm -rf "${it%%/lib/*}"; fi
    done"""
    docker(
        "run",
        "--rm",
        "--pull=never",
        "-v",
        "repro-matrix-store:/s",
        default_base(),
        "sh",
        "-c",
        remove,
        package,
    )


@pytest.mark.docker
def test_a_bundle_replays_from_its_lock_in_an_empty_home(repro, export, index, novel, tmp_path):
    index.token = "s3cret-token"
    url = f"http://user:{index.token}@{index.address}/simple"
    index.add(novel, "1.0", "2023-03-01")
    repro.write("bug.py", f"import {novel}\nraise KeyError({novel}.VERSION, __file__)")
    made = export("bundle", "bug.py", "--with", novel, "--python", PYTHON, "--index", url, *DOCKER)
    assert (made.status, made.only["verdict"]) == (0, "regressed")
    assert made.data["file"] == str(repro.folder / "bug.repro.zip")
    text = json.dumps(manifest_of(made.data["file"]), ensure_ascii=False)
    private = (index.token, index.address, str(tmp_path), repro.folder.name, f'"{socket.gethostname()}"')
    assert [word for word in (*private, f'"{getpass.getuser()}"') if word in text] == []

    forget(novel)
    index.add(novel, "2.0", "2023-04-01")
    empty = {"REPRO_HOME": str(tmp_path / "empty")}
    lacking = repro("replay", "bug.repro.zip", env=empty)
    assert (lacking.status, lacking.data["verdict"]) == (3, "incomplete")
    assert "name that with --index" in lacking.text

    again = repro("replay", "bug.repro.zip", "--index", url, env=empty)
    assert (again.status, again.data["verdict"], again.data["differences"]) == (0, "reproduced", [])
    assert again.only["packages"][novel] == "1.0"
    assert again.text.index(f"{novel} 1.0") < again.text.index("build try")
    assert index.token not in again.text + json.dumps(again.data)


@pytest.mark.docker
@x86_only
def test_an_offline_bundle_needs_no_network_image_or_store(repro, export, edited, index, novel, tmp_path):
    index.add(novel, "1.0", "2023-03-01")
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}'], devices: [emulated]")
    repro.write("cases/c/tiny.py", TINY_FRAMEWORK)
    repro.write("cases/c/repro.py", f"import os, tiny, {novel}\nassert os.getuid()\ntiny.allocate(2**40)")
    assert export("bundle", "--offline", *DOCKER).status == 0
    forget(novel)
    index.requests.clear()
    home = tmp_path / "empty"
    ways_out = ("http_proxy", "https_proxy", "UV_DEFAULT_INDEX", "REPRO_CONDA_CHANNEL")
    cut_off = dict.fromkeys(ways_out, index.url) | {"REPRO_HOME": str(home)}

    again = repro("replay", "c.repro.zip", env=cut_off)
    assert (again.status, again.only["failure"]["type"]) == (0, "OSError")
    assert again.only["device"]["emulated"]
    assert index.requests == []
    assert again.only["image"].startswith("repro-matrix/bundle:")
    assert docker("images", "--quiet", again.only["image"]) == ""
    assert images_holding(novel) == []
    assert {path.relative_to(home).parts[0] for path in home.rglob("*") if path.is_file()} <= {
        "runs",
        ".gitignore",
        "used",
    }

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        entry, users = tarfile.TarInfo("etc/passwd"), b"repro:x:0:0::/tmp:/bin/sh\n"
        entry.size = len(users)
        archive.addfile(entry, io.BytesIO(users))

    def with_layer(digest):
        def change(manifest):
            manifest["environments"][0]["image"]["layers"].append(digest)

        return repro("replay", edited(change, {f"layers/{digest}.tar": layer.getvalue()}, "c.repro.zip"))

    assert with_layer(hashlib.sha256(layer.getvalue()).hexdigest()).only["failure"]["type"] == "OSError"
    damaged = with_layer("0" * 64)
    assert damaged.status == 2
    assert "does not match its hash" in damaged.error


@pytest.mark.docker
@x86_only
def test_a_bundle_of_format_1_still_replays(repro):
    again = repro("replay", STORED)
    assert (again.status, again.data["verdict"]) == (0, "reproduced")
    assert again.verdicts == {"repro.py": "reproduced", "test_text": "passed"}
    alone = repro(*shlex.split(again.by_check["test_text"]["rerun"])[1:])
    assert (alone.status, alone.verdicts) == (0, {"test_text": "passed"})


@pytest.mark.docker
@x86_only
@pytest.mark.parametrize(
    ("members", "verdict", "check", "now"),
    [
        ({SCRIPT: ""}, "not-reproduced", "repro.py", "passed"),
        ({SCRIPT: "1 / 0"}, "different", "repro.py", "ZeroDivisionError: division by zero"),
        ({"cases/0/six-moves/test_six.py": "{}[1]"}, "different", "test_six.py::test_text", "KeyError: 1"),
    ],
    ids=["passes-now", "fails-otherwise", "no-longer-imports"],
)
def test_a_changed_outcome_is_reported(repro, edited, members, verdict, check, now):
    def elsewhere(manifest):
        manifest["machine"]["kernel"] = "2.6.32"
        manifest["environments"][0]["found"]["packages"]["six"] = "1.15.0"

    again = repro("replay", edited(elsewhere, members))
    assert (again.status, again.data["verdict"]) == (1, verdict)
    assert {name: sides[1] for name, sides in differences(again, "outcome").items()} == {check: now}
    assert differences(again, "package") == {"six": ("1.15.0", "1.16.0")}
    assert differences(again, "machine")["kernel"][0] == "2.6.32"
    assert "machine kernel: 2.6.32 ->" in again.text


@pytest.mark.docker
@x86_only
def test_only_the_user_gives_a_bundle_the_network(repro, edited, index):
    script = f"import socket, six\nsocket.create_connection({tuple(index.address.split(':'))})\nsix.nothing()"
    bundle = edited(lambda m: m["environments"][0].update(used={"network": True}), {SCRIPT: script})
    without = repro("replay", bundle, "--check", "repro.py")
    assert (without.status, without.only["failure"]["type"]) == (3, "ConnectionRefusedError")
    assert "--network" in without.data["reason"]
    assert differences(without, "setting") == {"network": ("on", "off")}
    assert repro("replay", bundle, "--check", "repro.py", "--network").status == 0


@pytest.mark.docker
@x86_only
@pytest.mark.parametrize(
    ("script", "failure", "status"),
    [
        ("tiny.allocate(2**31)", {"type": "OSError", "message": "out of memory"}, 0),
        ("assert tiny.computed() == 7", {"type": "AssertionError"}, 3),
        ("tiny.kernel()", {"type": "RuntimeError", "message": "device-side assert triggered"}, 3),
    ],
    ids=["memory", "arithmetic", "inside-a-kernel"],
)
def test_a_real_gpu_is_emulated_where_there_is_none(repro, edited, script, failure, status):
    def on_a_gpu(manifest):
        manifest["cases"][0]["files"].append("tiny.py")
        manifest["environments"][0]["cells"][0] = {
            "device": {"name": "cuda", "kind": "cuda", "count": 1},
            "gpus": [{"name": "Small GPU", "memory": 2**30, "capability": "8.6"}],
            "results": [
                {"case": "six-moves", "check": "repro.py", "verdict": "regressed"}
                | {"failure": {"kind": "exception", **failure}}
            ],
        }

    members = {SCRIPT: f"import tiny\n{script}", "cases/0/six-moves/tiny.py": TINY_FRAMEWORK}
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    again = repro("replay", edited(on_a_gpu, members), "--check", "repro.py", env=no_gpu)
    assert (again.status, again.only["device"]["emulated"]) == (status, True)
    assert differences(again, "device") == {"gpus": ("Small GPU", "emulated")}
    assert "runs on an emulated GPU here" in again.text
    assert ("real" in again.data["reason"]) == bool(status)


@pytest.mark.docker
@x86_only
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda m: m["machine"].update(architecture="linux-aarch64"), "is locked for linux-aarch64"),
        (lambda m: m["environments"][0].update(base="absent:1"), "a bundle may not fetch an image"),
    ],
    ids=["another-architecture", "a-strangers-base"],
)
def test_what_cannot_be_tried_is_incomplete(repro, edited, change, reason):
    again = repro("replay", edited(change))
    assert (again.status, again.data["verdict"]) == (3, "incomplete")
    assert reason in again.data["reason"]


@pytest.mark.docker
def test_a_bundle_made_without_docker_names_no_folder_and_replays_in_it(repro, export, home):
    repro.write(
        "c/repro.py", "import os, subprocess, sys\nsubprocess.run('./tool', check=True)\nopen(sys.prefix)"
    )
    repro.write("c/tool", "#!/bin/sh\n").chmod(0o755)
    repro.write("c/earlier.repro.zip")
    assert export("bundle", "c", "--python", PYTHON, "--as-of", "2024-01-01", *LOCAL).status == 0
    manifest = manifest_of(repro.folder / "c.repro.zip")
    assert str(home) not in json.dumps(manifest)
    assert manifest["cases"][0]["files"] == ["repro.py", "tool"]
    again = repro("replay", "c.repro.zip")
    assert (again.status, again.only["failure"]["type"]) == (0, "IsADirectoryError")
    assert differences(again, "machine")["runtime"] == ("local", "docker")


@pytest.mark.docker
def test_with_no_outcome_nothing_is_written(repro, export):
    repro.write("bug.py")
    earlier = repro.folder / "bug.repro.zip"
    earlier.write_bytes(STORED.read_bytes())
    made = export("bundle", "bug.py", "--device", "rocm-x64", *DOCKER)
    assert (made.status, made.data["file"], made.only["verdict"]) == (3, None, "skipped")
    assert earlier.read_bytes() == STORED.read_bytes()
    assert sorted(path.name for path in repro.folder.iterdir()) == ["bug.py", "bug.repro.zip"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["bundle", "bug.py", "-o", "bug.py"], "is not an earlier export"),
        (["dockerfile", "bug.py", "-o", "bug.py"], "is not an earlier export"),
        (["bundle", "bug.py", "-o", "."], "is a folder"),
        (["bundle", "bug.py", "-o", "bug.py/out.zip"], "cannot be written"),
        (["bundle", "bug.py", "--offline", *LOCAL], "only Docker has them"),
        (["bundle", "bug.py", *HOST[:2]], "cannot export a lock"),
        (["bundle", "--with", "six"], "--with needs a SCRIPT_OR_CASE"),
        (["bundle", "--offlin"], "repro export bundle --help"),
    ],
)
def test_a_slip_is_refused_before_any_work(repro, export, arguments, said):
    script = repro.write("bug.py", "print('mine')")
    made = export(*arguments)
    assert made.status == 2
    assert said in made.error
    assert script.read_text() == "print('mine')"

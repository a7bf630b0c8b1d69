"""Runs that share a store, a machine or an engine with others."""

import json
import os
import shlex
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

from support.cli import DOCKER, LOCAL, ROOT, log_of
from support.faults import DATE, one_package

NOBODY = 65534
STORE_IS_READ_ONLY = """
import os, sys
assert sys.prefix == "/opt/python" and os.statvfs(sys.prefix).f_flag & os.ST_RDONLY
assert [line for line in open("/proc/mounts") if " /mnt" in line] == []
"""


def as_nobody(group, staging):
    """Python or the checkout may lie in root's home. In a mount namespace, that is replaced by just those."""
    needed = sorted({Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ROOT)})
    closed = {top for path in needed for top in path.parents if not top.stat().st_mode & 0o001}
    hidden = {path: staging / str(n) for n, path in enumerate(needed) if closed & set(path.parents)}
    mounts = [
        *(["--rbind", path, aside] for path, aside in hidden.items()),
        *(["-t", "tmpfs", "none", top] for top in sorted(closed)),
        *(["--rbind", aside, path] for path, aside in hidden.items()),
    ]
    script = "".join(f"mount --mkdir {shlex.join(map(str, words))} && " for words in mounts)
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={group}"]
    return ["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh", *user]


def test_four_runs_at_once_build_each_environment_once(repro, runtime, index, novel):
    one_package(repro, index, novel)

    processes = [repro.start("run", *runtime, "--json", "-") for _ in range(4)]
    outputs = [process.communicate() for process in processes]

    assert [process.returncode for process in processes] == [0] * 4, outputs
    for stdout, _ in outputs:
        results = json.loads(stdout)["results"]
        assert [(r["verdict"], r["packages"][novel]) for r in results] == [("passed", "1.0")]
    steps = [line for _, stderr in outputs for line in stderr.splitlines() if line.endswith("...")]
    made = [step for step in steps if step.startswith(("build", "install", "prepare"))]
    assert len(made) == len(set(made)) >= 1
    assert repro("plan", *runtime).data["cells"][0]["locked"]["packages"][novel] == "1.0"


def test_a_token_is_in_nothing_that_a_run_writes_or_a_check_sees(repro, engine, index, novel):
    index.token = token = uuid.uuid4().hex
    repro.env |= {"UV_DEFAULT_INDEX": f"http://user:{token}@{index.address}/simple", "SECRET": token}
    index.add(novel, "1.0", DATE)
    index.add(f"{novel}lost", "1.0", DATE)
    index.fault = lambda path: 404 if path.startswith(f"/files/{novel}lost") else None
    repro.matrix(e=f"packages: {{{novel}: 1.0}}", lost=f"packages: {{{novel}lost: 1.0}}")
    repro.write("cases/c/repro.py", "import os\nprint(os.environ, open('/proc/self/environ').read())\n1 / 0")

    for runtime in (LOCAL, DOCKER):
        run = repro("run", *runtime, "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")

        assert [result["verdict"] for result in run.results] == ["regressed", "broken"]
        assert "PATH=" in log_of(run.results[0])
        written = [path for path in repro.folder.rglob("*") if path.is_file()]
        assert {"r.html", "r.xml", "r.md", "history.sqlite", "matrix.lock"} <= {path.name for path in written}
        assert [path for path in written if token.encode() in path.read_bytes()] == []
        assert token not in run.text + json.dumps(run.data)
    repro("build", *DOCKER)
    assert token not in engine("save", run.results[0]["image"], errors="ignore")


def test_a_probe_that_runs_from_the_store_cannot_write_to_it_or_see_the_rest(repro, engine, index, novel):
    for version in ("1.0", "2.0"):
        index.add(novel, version, DATE)
    script = repro.write("repro.py", f"{STORE_IS_READ_ONLY}import {novel}\nassert {novel}.VERSION == '1.0'")
    found = repro("bisect", script, "--package", novel, "--python", "3.11", "--good", "1.0", "--bad", "2.0")
    assert [(b["before"], b["after"]) for b in found.data["boundaries"]] == [("1.0", "2.0")]
    assert engine.containers() == []


def test_an_engine_with_our_hostname_and_not_our_files_gets_a_copy(repro, engine, index, novel):
    reads = "assert [open(f'/data/{name}/weights').read() for name in 'ab'] == ['ours', 'ours']"
    one_package(repro, index, novel, then=reads, more="data: {a: data/absent, b: data/namesake}")
    for name in ("absent", "namesake"):
        repro.write(f"data/{name}/weights", "ours")
    engine.inside("mount", "-t", "tmpfs", "none", repro.folder)
    try:
        engine.inside("mkdir", "-p", repro.folder / "data/namesake")
        assert repro("run").only["verdict"] == "passed"
    finally:
        engine.inside("umount", repro.folder)


def test_a_user_who_is_not_root_can_run_and_collect(repro, engine, index, novel, request, tmp_path):
    repro.folder = Path(tempfile.mkdtemp(dir="/tmp"))  # pytest's own folders are closed to others
    request.addfinalizer(lambda: shutil.rmtree(repro.folder))
    os.chown(repro.folder, NOBODY, NOBODY)
    one_package(repro, index, novel)
    repro.env |= {"HOME": str(repro.folder), "REPRO_HOME": str(repro.folder / "store")}
    repro.program = [*as_nobody(engine.socket.stat().st_gid, tmp_path), *repro.program]

    for runtime in (LOCAL, DOCKER):
        result = repro("run", *runtime).only
        assert (result["verdict"], Path(result["log"]).stat().st_uid) == ("passed", NOBODY)
    assert repro("gc", "--all", *LOCAL).data["freed"] > 0
    assert list(repro.folder.glob("store/envs/*")) == []

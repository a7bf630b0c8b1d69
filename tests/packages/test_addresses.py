"""Packages from git, a URL or a path: locked by commit or hash, and installed with no index."""

import hashlib
import shutil
import subprocess
import sys

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.errors import BrokenError, ConfigError, RequirementError, UnavailableError
from repro_matrix.monitor import Monitor
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options, open_project
from support.index import wheel
from support.repositories import GitRepository, package_files, served

pytestmark = pytest.mark.tool


def locked(project, code=None, *, upgrade=False, trusted=True):
    """The lock of the matrix's one environment. With `code`, also what that prints in the environment."""
    options = Options(Monitor(), "local", upgrade=upgrade)
    opened = open_project(project.folder / "matrix.yaml", Filters(), options)
    environment = opened.matrix.cells[0].environment
    with options.session(opened.locks, PrepareOptions(trusted=trusted)) as session:
        lock = session.lock(environment)
        if code is None:
            return lock
        return lock, subprocess.check_output([session.prepare(environment).python, "-c", code], text=True)


def test_a_branch_stays_at_its_locked_commit_with_the_requirements_of_its_day(offline, index, tmp_path):
    for version, day in (("1.0", "2022-01-01"), ("2.0", "2024-01-01")):
        index.add("helper", version, day)
    upstream = GitRepository(tmp_path / "upstream")
    first = upstream.commit("2023-01-01", package_files("lib", "print('first')", ["helper"]))
    address = f"git+{upstream.folder.as_uri()}@main"
    offline.write("matrix.yaml", f"environments: {{a: {{packages: {{lib: ['{address}']}}}}}}")

    lock = locked(offline)
    second = upstream.commit("2025-01-01", {"lib_code.py": "print('second')"})
    shutil.rmtree(tmp_path / "store")  # as on another machine

    assert (lock.package_commits, lock.packages["helper"].version) == ({"lib": first}, "1.0")
    assert locked(offline, "import lib_code") == (lock, "first\n")
    lock, printed = locked(offline, "import lib_code", upgrade=True)
    assert (lock.package_commits, lock.packages["helper"].version) == ({"lib": second}, "2.0")
    assert printed == "second\n"
    text = (offline.folder / "matrix.lock").read_text()
    assert "a/lib-git@main:" in text
    assert "upstream" not in text
    assert "file:" not in text


def test_a_url_is_held_to_its_hash_and_an_edit_to_a_folder_moves_nothing_else(offline, index, tmp_path):
    index.add("helper", "1.0", "2022-01-01")
    file = tmp_path / "served" / "far-1.0-py3-none-any.whl"
    file.parent.mkdir()
    file.write_bytes(wheel("far", "1.0"))
    for name, text in package_files("near", "print('before')", ["helper"]).items():
        offline.write(f"libs/near/{name}", text)
    with served(file.parent) as host:
        packages = f"{{far: 'http://ada:secret@{host}/{file.name}', near: ./libs/near}}"
        offline.write("matrix.yaml", f"environments: {{a: {{packages: {packages}}}}}")
        assert locked(offline).packages["far"].sha256 == [hashlib.sha256(file.read_bytes()).hexdigest()]
        offline.write("libs/near/near_code.py", "print('after')")
        index.add("helper", "2.0", "2023-01-01")
        lock, printed = locked(offline, "import far, near_code")
        assert (printed, lock.packages["helper"].version) == ("after\n", "1.0")
        for name, text in package_files("near").items():
            offline.write(f"libs/near/{name}", text)
        assert "helper" not in locked(offline).packages

        file.write_bytes(wheel("far", "1.0", code="changed = True"))
        shutil.rmtree(tmp_path / "store")
        with pytest.raises(BrokenError, match="no longer has the hash that is in the lock") as refusal:
            locked(offline, "import far")

    for text in (str(refusal.value), (offline.folder / "matrix.lock").read_text()):
        assert "secret" not in text
        assert host not in text


def test_what_a_package_requires_from_an_address_is_followed_unless_that_is_unsafe(offline, tmp_path):
    inner = GitRepository(tmp_path / "inner")
    commit = inner.commit(
        "2023-01-01", {f"sub/{name}": text for name, text in package_files("inner").items()}
    )
    inner.publish(tmp_path / "served" / "inner.git")
    offline.write("matrix.yaml", "environments: {a: {packages: {outer: ./outer-1.0-py3-none-any.whl}}}")

    def requiring(address, **how):
        content = wheel("outer", "1.0", [f"inner @ {address}#subdirectory=sub"])
        (offline.folder / "outer-1.0-py3-none-any.whl").write_bytes(content)
        return locked(offline, **how)

    with pytest.raises(RequirementError, match="a path or a variable of this machine"):
        requiring(inner.folder.as_uri())
    with served(tmp_path / "served") as host:
        with pytest.raises(RequirementError, match="a path or a variable of this machine"):
            requiring(f"git+http://{host}/${{HOME}}")
        with pytest.raises(RequirementError, match="names an address, which is not followed"):
            requiring(f"git+http://{host}/inner.git", trusted=False)
        assert not list(tmp_path.glob("store/repositories/*"))
        assert requiring(f"git+http://{host}/inner.git").package_commits == {"inner": commit}


def test_a_version_that_others_exclude_needs_force_and_a_wrong_name_is_refused(offline, index):
    index.add("lib", "2.0", "2022-01-01")
    index.add("user", "1.0", "2022-01-01", ["lib>=2"])
    (offline.folder / "lib-1.0.dev0-py3-none-any.whl").write_bytes(wheel("lib", "1.0.dev0"))

    def with_keys(keys, name="lib"):
        packages = f"{{user: 1.0, {name}: ./lib-1.0.dev0-py3-none-any.whl}}"
        offline.write("matrix.yaml", f"environments: {{a: {{packages: {packages}, {keys}}}}}")
        return locked(offline)

    with pytest.raises(ConfigError, match="conflict"):
        with_keys("")
    with pytest.raises(ConfigError, match="that address holds lib, and not other"):
        with_keys("", "other")
    assert with_keys("force: [lib]").packages["lib"].version == "1.0.dev0"


def test_a_project_has_its_addresses_followed_and_a_change_to_one_locks_it_afresh(offline, index, tmp_path):
    index.add("lib", "2.0", "2022-01-01")
    upstream = GitRepository(tmp_path / "upstream")
    first = upstream.commit("2023-01-01", package_files("lib"))
    second = upstream.commit("2023-02-01", {})
    for name, text in package_files("near").items():
        offline.write(f"near/{name}", text)

    def requiring(rev, packages="{}"):
        lines = [f"git+{upstream.folder.as_uri()}@{rev}", "-e ./near", "frozen @ file:///no/such/build"]
        offline.write("requirements.txt", "\n".join(lines))
        offline.write("matrix.yaml", f"environments: {{a: {{project: ., packages: {packages}}}}}")
        return locked(offline)

    lock = requiring(first)
    assert (lock.package_commits, list(lock.addressed)) == ({"lib": first}, ["lib", "near"])
    assert requiring("main").package_commits == {"lib": second}
    assert "upstream" not in (offline.folder / "matrix.lock").read_text()
    assert requiring("main", "{lib: 2.0}").packages["lib"].version == "2.0"


@pytest.mark.parametrize("keys", ["packages: {pytest: 'git+../pytest@main'}", "resolution: lowest"])
def test_the_host_is_never_taken_for_an_address_or_for_the_lower_bounds(offline, keys):
    offline.write("matrix.yaml", f"environments: {{a: {{{keys}}}}}")
    options = Options(Monitor(), "host", sys.executable)
    opened = open_project(offline.folder / "matrix.yaml", Filters(), options)
    with options.session(opened.locks) as session, pytest.raises(UnavailableError, match="installs nothing"):
        session.contents(opened.matrix.cells[0].environment)

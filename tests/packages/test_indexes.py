"""A lock holds what the user meant: the right index, the right date and the right conda build."""

import hashlib
import json
import os
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import SUBDIRS, Conda
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform
from support.cli import LOCAL
from support.index import LocalIndex
from support.offline import offline_variables

TOKEN = "s3cret/t0ken"


@pytest.fixture
def private():
    with closing(LocalIndex()) as served:
        yield served


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", Monitor())


@pytest.fixture
def served_folder(tmp_path):
    """The address of tmp_path."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def hash_of(index, filename):
    return hashlib.sha256(index.files[filename]).hexdigest()


def test_a_lock_has_the_private_package_and_the_right_date_or_says_why_not(repro, index, private, tmp_path):
    private.token = TOKEN
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login user password {TOKEN}\n")
    for each in (index, private):
        each.add("zzours", "1.0", "2023-03-01", ["zzsource", "zzlate", "zzundated"], code=f"# {each.url}")
    metadata = "Metadata-Version: 2.2\nName: zzsource\nVersion: 1.0\n"
    private.add_source("zzsource", "1.0", "2023-01-01", {"PKG-INFO": metadata, "setup.py": ""})
    index.add("zzsource", "1.0", "2023-01-01")
    private.add("zzlate", "2.0", "2024-01-01")
    index.add("zzlate", "1.0", "2023-01-01")
    private.add("zzundated", "1.0", None)
    index.add("zzmirrored", "1.0", None)
    index.add("zzapp", "1.0", "2023-03-01", ["zzneeded>=2", "zzoptional"])
    for name in ("zzneeded", "zzoptional"):
        index.add(name, "1", "2023-01-01")
        index.add(name, "2", "2023-02-01", yanked=True)
        index.add(name, "3", "2024-01-01")
    repro.matrix(
        ours=f"packages: {{zzours: 1.0}}, index: ['{private.url}']",
        undated=f"packages: {{zzundated: 1.0}}, index: ['{private.url}']",
        mirrored="packages: {zzmirrored: 1.0}",
        yanked="packages: {zzapp: 1.0}",
    )
    env = offline_variables(tmp_path / "channel", index) | {"NETRC": str(tmp_path / "netrc")}
    run = repro("lock", "--verbose", *LOCAL, env=env)
    found, text = {item["id"]: item for item in run.data["environments"]}, repro.folder / "matrix.lock"

    assert hash_of(private, "zzours-1.0-py3-none-any.whl") in text.read_text()
    assert hash_of(private, "zzsource-1.0.tar.gz") in text.read_text()
    assert found["ours"]["packages"]["zzlate"] == "2.0"
    assert "no index dates zzundated 1.0" in run.text
    assert "t0ken" not in run.text + text.read_text()

    assert run.status == 2
    assert "no index says when zzmirrored 1.0 was released" in found["mirrored"]["reason"]
    assert "when zzundated 1.0 was released, so the rest is chosen as of now" in run.text

    assert (found["yanked"]["packages"]["zzneeded"], found["yanked"]["packages"]["zzoptional"]) == ("2", "1")
    assert "zzoptional 2 was the newest at the date, but is yanked" in run.text


def test_an_index_that_turns_only_uv_away_is_not_replaced(repro, index, private, tmp_path):
    for each in (index, private):
        each.add("zzours", "1.0", "2023-03-01", code=f"# {each.url}")
    private.fault = lambda path: 401 if "zzours" in path and private.requests.count(path) > 1 else None
    repro.matrix(e=f"packages: {{zzours: 1.0}}, index: ['{private.url}']")
    run = repro("lock", *LOCAL, env=offline_variables(tmp_path / "channel", index))
    assert run.status == 3
    assert "did not take zzours 1.0 from the first index that has it" in run.text


def test_403_means_not_here_only_from_an_index_that_shows_something(index, private):
    index.add("zzpublic", "1.0", "2023-03-01")
    private.add("zzours", "1.0", "2023-03-01")
    listing = partial(Index, Indexes((private.url,), index.url, ()), Monitor(), ["zzpublic", "zzours"])
    private.fault = lambda path: 403
    with pytest.raises(BrokenError, match=r"403(.|\n)*credentials"):
        listing().releases("zzpublic")
    private.fault = lambda path: None if "zzours" in path else 403
    assert [release.rank for release in listing().releases("zzpublic")] == [1]


def test_upload_times_are_read_from_html(tmp_path, served_folder):
    (tmp_path / "zzold").mkdir()
    link = '<a href="x" data-upload-time="2024-02-03T04:05:06Z">zzold-1.0.tar.gz</a>'
    (tmp_path / "zzold/index.html").write_text(link)
    (release,) = Index(Indexes((), served_folder, ()), Monitor()).releases("zzold")
    assert release.date.isoformat() == "2024-02-03T04:05:06+00:00"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Writes files and sets variables, with none of the machine's own, and returns the indexes."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.chdir(tmp_path)

    def expand(given):
        for name, text in given.items():
            if name.isupper():
                monkeypatch.setenv(name, text)
            else:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
        found = Indexes.expand((), "here")
        return [*found.extra, found.default]

    return expand


A, B = "http://a.invalid/simple", "http://b.invalid/simple?key=1"


@pytest.mark.parametrize(
    "given",
    [
        {"UV_INDEX": A, "UV_DEFAULT_INDEX": f"mirror={B}"},
        {"uv.toml": f'[[index]]\nurl = "{B}"\ndefault = true\n[[index]]\nurl = "{A}"'},
        {"pyproject.toml": f'[tool.uv]\nextra-index-url = ["{A}"]', "user/uv/uv.toml": f'index-url = "{B}"'},
        {"system/uv/uv.toml": f'[pip]\nindex-url = "{B}"', "UV_INDEX": f"ours={A}"},
        {"uv.toml": f'[[index]]\nurl = "{B}"\nexplicit = true', "UV_INDEX": A, "PIP_INDEX_URL": B},
        {"system/pip/pip.conf": f"[global]\nindex-url = {B}\nextra-index-url = {A}"},
    ],
)
def test_the_settings_of_uv_and_pip_are_followed(settings, given):
    assert settings(given) == [A, B]


def test_a_named_index_logs_in_by_uvs_variables(settings):
    login = {"UV_INDEX_OUR_OWN_USERNAME": "me", "UV_INDEX_OUR_OWN_PASSWORD": TOKEN}
    assert settings({"UV_INDEX": f"our-own={A}", **login})[0] == "http://me:s3cret%2Ft0ken@a.invalid/simple"


def test_a_slip_in_uvs_file_is_named_without_its_token(settings):
    with pytest.raises(ConfigError, match=r"uv\.toml: index\.0\.url") as raised:
        settings({"uv.toml": f'[[index]]\nulr = "http://me:{TOKEN}@a.invalid"'})
    assert "t0ken" not in str(raised.value)


@pytest.fixture
def listing(tmp_path, index, served_folder, monkeypatch):
    """The file that lists the packages of a conda channel, which has one Python."""
    offline_variables(tmp_path / "channel", index)
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", f"{served_folder}/channel")
    return tmp_path / "channel" / SUBDIRS[host_platform()] / "repodata.json"


def test_a_cuda_build_is_chosen_only_if_it_is_asked_for(listing, store):
    needs = {
        "cpu": [],
        "cuda126": ["__cuda >=12", f"__archspec 1.* {host_platform().removeprefix('linux-')}"],
    }
    record = {"name": "frame", "version": "1", "sha256": "0" * 64}
    builds = {
        f"frame-1-{build}.tar.bz2": record | {"build": build, "build_number": number, "depends": depends}
        for number, (build, depends) in enumerate(needs.items())
    }
    listing.write_text(json.dumps({"packages": builds}))
    conda = Conda(store, host_platform())
    assert [conda.solve([spec])["frame"].build for spec in ("frame ==1", "frame ==1 cuda*")] == list(needs)


def test_a_build_that_left_the_listing_is_fetched_by_name_and_checked(listing, store, tmp_path):
    locked = Conda(store, host_platform()).solve(["python"])
    listing.write_text('{"packages": {}}')
    later = Conda(Store(tmp_path / "later", Monitor()), host_platform())
    later.install(locked, tmp_path / "prefix")
    assert (tmp_path / "prefix/bin/python").exists()
    with pytest.raises(BrokenError, match="no file with the locked hash"):
        later.install(
            {"python": locked["python"].model_copy(update={"sha256": "0" * 64})}, tmp_path / "other"
        )

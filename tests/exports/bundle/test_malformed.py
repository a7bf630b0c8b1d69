"""A file that is not a valid bundle is refused, by name and place, before anything runs."""

import stat
import zipfile
from pathlib import Path

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.exports.bundle import archive as bundle
from repro_matrix.exports.bundle.restore import Grants, restore_cells
from support.cli import FIXTURES

STORED = FIXTURES / "bundle-1/six-moves.repro.zip"
SCRIPT = "cases/0/six-moves/repro.py"


def environment(**fields):
    return lambda manifest: manifest["environments"][0].update(fields)


def case(**fields):
    return lambda manifest: manifest["cases"][0].update(fields)


def with_file(name):
    return lambda manifest: manifest["cases"][0]["files"].append(name)


def locked(**fields):
    return lambda manifest: manifest["environments"][0]["lock"].update(fields)


@pytest.fixture
def refusal(repro, tmp_path):
    def read(name):
        with bundle.open_bundle(repro.folder / name) as opened:
            restore_cells(opened, Grants(), Path())
            opened.unpack(tmp_path / "unpacked")

    def refuse(name):
        with pytest.raises(ConfigError) as raised:
            read(name)
        assert str(raised.value).startswith(str(repro.folder / name))
        return str(raised.value)

    return refuse


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda m: m.update(version=2, novelty=1), "Upgrade repro-matrix"),
        (lambda m: m.pop("version"), "version: is missing"),
        (lambda m: m.update(cases=[]), "cases: List should have at least 1"),
        (lambda m: m["cases"].append(m["cases"][0]), "two cases have the same id"),
        (lambda m: m["environments"].append(m["environments"][0]), "listed twice"),
        (lambda m: m.update(emulator=["../libcuda.so.1"]), "emulator[0]"),
        (environment(index=["${HOME}"]), "environments[0]: unknown key 'index'"),
        (environment(data={"etc": "/etc"}), "unknown key 'data'"),
        (environment(network=True), "unknown key 'network'"),
        (environment(apt=["--allow-unauthenticated"]), "environments[0].apt[0]"),
        (environment(python="2.7"), "environments[0].python"),
        (locked(packages={"--index-url": {"version": "1", "sha256": ["0" * 64]}}), "is not a name"),
        (locked(conda={}), "does not list Python"),
        (locked(as_of="2021-13-45T00:00:00Z"), "does not exist"),
        (case(id="other"), "which is not listed"),
        (case(id="\x1b[2J"), "control character"),
        (case(top=".."), "cases[0].top"),
        (case(scripts=["absent.py"]), "not among its files"),
        (with_file("../../../../escaped"), "not a plain path"),
        (with_file("/escaped"), "not a plain path"),
        (with_file("..\\escaped"), "not a plain path"),
        (with_file("absent.py"), "has no cases/0/six-moves/absent.py"),
        (with_file("repro.py"), "cannot be made"),
    ],
)
def test_a_wrong_manifest(edited, refusal, change, said):
    assert said in refusal(edited(change))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "has no manifest.json"),
        ("{", "is not JSON"),
        ("[" * 10**5, "is not JSON"),
        ("[]", "dictionary"),
    ],
    ids=["absent", "cut-short", "deep", "a-list"],
)
def test_a_manifest_that_is_none(edited, refusal, text, said):
    assert said in refusal(edited(members={"manifest.json": text}))


def test_a_link(repro, edited, refusal):
    link = zipfile.ZipInfo(SCRIPT)
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "is a link" in refusal(edited(members={SCRIPT: None, link: "case.yaml"}))


def test_a_damaged_member(repro, edited, refusal):
    path = repro.folder / edited()
    path.write_bytes(path.read_bytes().replace(b"six.nothing()", b"six.nothinG()"))
    assert "repro.py: cannot be unpacked" in refusal(path.name)


def test_too_much_to_unpack(edited, refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(bundle, "MAX_FILE_BYTES", 2**20)
    assert "over the limit of 1 MiB" in refusal(edited(members={SCRIPT: bytes(2**20)}))
    assert not (tmp_path / "unpacked").exists()


def test_what_the_manifest_does_not_list_is_not_unpacked(repro, edited, tmp_path):
    with bundle.open_bundle(repro.folder / edited(members={"../escaped": "", "emulator/x": ""})) as opened:
        opened.unpack(tmp_path / "unpacked")
    files = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {"edited.zip", "case.yaml", "repro.py", "test_six.py"}


@pytest.mark.parametrize(
    "content", [None, b"", STORED.read_bytes()[:900]], ids=["absent", "empty", "cut-short"]
)
def test_the_command_exits_2(repro, content):
    if content is not None:
        (repro.folder / "b.zip").write_bytes(content)
    refused = repro("replay", "b.zip")
    assert refused.status == 2
    assert refused.error.startswith("b.zip: ")


def test_a_bundle_never_runs_in_the_users_own_python(repro):
    refused = repro("replay", STORED, "--runtime", "host")
    assert refused.status == 2
    assert "docker or local" in refused.error


def test_another_compression(edited, refusal):
    member = zipfile.ZipInfo(SCRIPT)
    member.compress_type = zipfile.ZIP_BZIP2
    assert "not compressed with deflate" in refusal(edited(members={SCRIPT: None, member: "pass"}))

"""Addresses as pip writes them."""

from pathlib import Path

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.request import line_request, package_request

COMMIT = "18a3144" + "0" * 33


@pytest.mark.parametrize(
    ("line", "location", "rev", "label"),
    [
        ("lib @ git+https://example.com/a/lib.git", "https://example.com/a/lib.git", "HEAD", "lib-git@HEAD"),
        (
            "lib@git+ssh://git@example.com/lib@fix/one",
            "ssh://git@example.com/lib",
            "fix/one",
            "lib-git@fix-one",
        ),
        ("-e git+git@example.com:a/lib@v1#egg=lib", "git@example.com:a/lib", "v1", "lib-git@v1"),
        (f"lib[x] @ git+file:///a%20b@{COMMIT} ; os_name == 'posix'", "/a b", COMMIT, "lib-git@18a3144000"),
        (
            "lib @ https://example.com/lib-1.0.zip?k=v",
            "https://example.com/lib-1.0.zip?k=v",
            "HEAD",
            "lib-1.0.zip",
        ),
        ("wheels/Lib-1.0-py3-none-any.whl", "wheels/Lib-1.0-py3-none-any.whl", "HEAD", "lib-1.0.whl"),
        ("lib @ ../private", "../private", "HEAD", "lib-path"),
    ],
)
def test_a_line_gives_its_place_its_revision_and_a_label_that_names_no_host(line, location, rev, label):
    request = line_request(line, "here", Path("matrix.yaml"))
    assert (request.address.location, request.address.rev, request.label) == (location, rev, label)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("https://ada:secret@example.com/lib.git", "A repository needs git\\+"),
        ("git+https://ada:secret@example.com/lib@--upload-pack=x", "not a commit, a tag or a branch"),
        ("git+ext://example.com/lib", "git is read only through"),
        ("git+https://example.com/lib#subdirectory=../x", "not inside it"),
        ("hg+https://example.com/lib", "only git, http, https and files"),
        ("https://example.com/lib.zip#md5=0", "and not 'md5'"),
    ],
)
def test_an_address_that_cannot_be_used_is_refused_with_its_line_and_without_its_login(
    tmp_path, text, problem
):
    (tmp_path / "matrix.yaml").write_text(f"environments:\n  a:\n    packages: {{lib: '{text}'}}")
    with pytest.raises(ConfigError, match=f"matrix.yaml:3: .*{problem}") as refusal:
        read_matrix(tmp_path)
    assert "secret" not in str(refusal.value)


def test_two_forks_at_one_branch_get_ids_of_their_own_and_a_login_is_in_no_digest(tmp_path):
    def environments(login):
        axis = f"['~=1.0', 'git+https://{login}a.example/lib@main', 'git+https://b.example/lib@main']"
        (tmp_path / "matrix.yaml").write_text(f"environments: {{a: {{packages: {{lib: {axis}}}}}}}")
        return {cell.environment.id: cell.environment.digest for cell in read_matrix(tmp_path).cells}

    found = environments("")
    assert list(found)[:2] == ["a/lib-~=1.0", "a/lib-git@main"]
    assert len(set(found.values())) == 3
    assert environments("ada:secret@") == found


def test_the_readers_of_a_strangers_text_take_no_address():
    with pytest.raises(ConfigError, match="is not a version"):
        package_request("lib", "git+https://example.com/lib", "here")
    with pytest.raises(ConfigError, match="is not a requirement"):
        line_request("lib @ ./lib", "here")

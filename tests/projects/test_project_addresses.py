"""What a project requires from git, a URL or a path."""

from dataclasses import replace

import pytest

from repro_matrix.errors import RequirementError
from repro_matrix.projects.requirements import needs_of
from repro_matrix.spec.checkout import read_checkout

MARKERS = {"sys_platform": "linux"}
UV = """
[project]
name = "mine"
dependencies = ["a[fast]>=1", "b @ https://example.invalid/b.zip", "c", "d"]
[tool.uv.sources]
a = {git = "https://example.invalid/a", tag = "v1", subdirectory = "py"}
c = [{path = "libs/c", marker = "sys_platform == 'linux'"}, {path = "w", marker = "sys_platform == 'win32'"}]
d = {index = "other"}
"""
POETRY = """
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
a = {git = "https://example.invalid/a", branch = "v1", subdirectory = "py"}
b = {url = "https://example.invalid/b.zip"}
c = {path = "libs/c", develop = true}
"""


def project_with(folder, name, text):
    (folder / name).write_text(text)
    return read_checkout(".", folder / "matrix.yaml", "here")


@pytest.mark.parametrize("text", [UV, POETRY])
def test_the_tables_of_uv_and_poetry_name_addresses(tmp_path, text):
    [needs] = needs_of([project_with(tmp_path, "pyproject.toml", text)], MARKERS, pytest.fail, (), "local")

    assert [(r.name, r.address.location, r.address.rev, r.address.subdirectory) for r in needs.addressed] == [
        ("a", "https://example.invalid/a", "v1", "py"),
        ("b", "https://example.invalid/b.zip", "HEAD", ""),
        ("c", "./libs/c", "HEAD", ""),
    ]
    assert "example" not in str(needs.requires)


def test_a_commit_names_nothing_of_this_machine_and_a_strangers_names_nothing_at_all(tmp_path):
    (tmp_path / "inside").mkdir()
    lines = ["a @ ./inside", "b @ git+https://example.invalid/b", f"c @ git+{tmp_path.parent.as_uri()}"]
    lines += [f"d @ {tmp_path.parent}", "e @ https://example.invalid/${HOME}.zip"]
    own = project_with(tmp_path, "requirements.txt", "\n".join(lines))
    commit = replace(own, commit="0" * 40)

    def followed(project, chooser):
        [needs] = needs_of([project], MARKERS, pytest.fail, (), chooser)
        assert len(needs.addressed) + len(needs.unusable) == len(lines)
        return "".join(request.name for request in needs.addressed)

    assert [followed(commit, chooser) for chooser in (None, "remote", "local")] == ["", "ab", "abc"]
    assert followed(own, "local") == "abcde"
    with pytest.raises(RequirementError, match="it requires b from an address"):
        needs_of([project_with(tmp_path, "pyproject.toml", UV)], MARKERS, pytest.fail)

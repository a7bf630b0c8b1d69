"""A uv workspace is installed whole, and compiled code is built among each cell's own packages."""

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.projects.requirements import needs_of
from repro_matrix.spec.checkout import read_checkout
from support.cli import LOCAL
from support.offline import offline_variables
from support.repositories import GitRepository

BACKEND = """
import zipfile, zzdep, zztool
def get_requires_for_build_wheel(config_settings=None): return ["zzlate"]
def build_wheel(folder, config_settings=None, metadata_directory=None):
    import zzlate
    with zipfile.ZipFile(folder + "/core-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("core.py", f"BUILT_WITH = {zzdep.VERSION!r}")
        wheel.writestr("core-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: core\\nVersion: 1\\n")
        wheel.writestr("core-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("core-1.dist-info/RECORD", "")
    return "core-1-py3-none-any.whl"
"""
SCRIPT = """
import importlib.util, core, zzdep, zzextra
assert core.BUILT_WITH == zzdep.VERSION
assert not importlib.util.find_spec("zztool")
"""


def pyproject(name, requires, rest=""):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {requires}\n{rest}\n'


@pytest.fixture
def workspace(repro):
    members = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/old"]'
    repro.write("pyproject.toml", pyproject("top", [], members))
    repro.write("libs/old/pyproject.toml", pyproject("old", ["zzabsent"]))
    repro.write("libs/other/pyproject.toml", pyproject("other", [], "[tool.uv]\npackage = false"))
    app = "[dependency-groups]\ntest = ['zzgroup']\n[tool.uv.sources]\ncore = {workspace = true}"
    repro.write("libs/app/pyproject.toml", pyproject("app", ["core[more]"], app))
    core = "optional-dependencies = {more = ['zzextra']}\n[build-system]\n"
    core += "requires = ['zzdep>=2', 'zztool']\nbuild-backend = 'backend'\nbackend-path = ['.']"
    repro.write("libs/core/pyproject.toml", pyproject("core", ["zzdep"], core))
    repro.write("libs/core/backend.py", BACKEND)
    repro.write("libs/core/core.c")
    return repro


def checkout(repro, text):
    return read_checkout(text, repro.folder / "matrix.yaml", "here")


@pytest.mark.parametrize(
    ("project", "members", "requires"),
    [
        (".", ["app", "core", "other"], ["zzdep", "zzextra"]),
        (".[test]", ["app", "core", "other"], ["zzdep", "zzextra", "zzgroup"]),
        ("libs/app", ["core"], ["zzdep", "zzextra"]),
        ("libs/core", [], ["zzdep"]),
        ("libs/old", [], ["zzabsent"]),
    ],
)
def test_members_meet_each_others_requirements(workspace, project, members, requires):
    [needs] = needs_of([checkout(workspace, project)], {}, build=pytest.fail)
    assert (list(needs.members), list(needs.requires)) == (members, requires)


def test_an_extra_that_no_member_has_is_refused(workspace):
    with pytest.raises(ConfigError, match="no extra or dependency group 'tset'"):
        needs_of([checkout(workspace, ".[tset]")], {}, build=pytest.fail)


def test_a_change_to_a_required_member_is_a_change_to_the_project(workspace):
    before = checkout(workspace, "libs/app").digest
    workspace.write("libs/core/core.c", "int changed;")
    assert checkout(workspace, "libs/app").digest != before


def test_each_cell_compiles_against_its_own_versions_and_keeps_no_build_tool(workspace, index, tmp_path):
    workspace.env |= offline_variables(tmp_path / "channel", index)
    for name in ("zzdep", "zztool", "zzlate", "zzextra"):
        index.add(name, "1.0", "2021-01-01")
    index.add("zzdep", "2.0", "2022-01-01")
    index.add("zzplugin", "1.0", "2021-01-01", requires=["core"])
    index.add("core", "9.0", "2020-01-01")
    workspace.write("cases/built/repro.py", SCRIPT)
    workspace.matrix(e="project: ., packages: {zzdep: ['1.0', '2.0'], zzplugin: '*'}", cases="[cases]")

    results = workspace("run", *LOCAL).results

    found = [(r["verdict"], r["packages"].get("zzdep"), r["packages"].get("core")) for r in results]
    assert found == [("passed", "1.0", "1"), ("passed", "2.0", "1")]


def test_a_commit_is_compiled_against_the_cell_too(workspace, index, tmp_path):
    workspace.env |= offline_variables(tmp_path / "channel", index)
    for name in ("zzdep", "zztool", "zzlate", "zzextra"):
        index.add(name, "1.0", "2021-01-01")
    index.add("zzdep", "2.0", "2022-01-01")
    files = {path.name: path.read_text() for path in (workspace.folder / "libs/core").iterdir()}
    GitRepository(tmp_path / "core").commit("2023-01-01", files)
    workspace.write("cases/built/repro.py", SCRIPT)
    project = f"{{git: '{tmp_path}/core', extras: [more]}}"
    workspace.matrix(e=f"project: {project}, packages: {{zzdep: '1.0'}}", cases="[cases]")

    assert workspace("run", *LOCAL).only["verdict"] == "passed"

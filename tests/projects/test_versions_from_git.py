"""A build never sees `.git`, so what its backend would ask git is given to it."""

import pytest

from support.cli import LOCAL
from support.repositories import GitRepository

PYPROJECT = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "mine"
dynamic = ["version"]
[tool.setuptools_scm]
"""
SCRIPT = """
import mine, os
assert sorted(set(os.listdir(mine.__path__[0])) - {'__pycache__'}) == ['__init__.py', 'data.txt']
"""


@pytest.mark.network
def test_setuptools_scm_gets_the_tag_and_the_data_files(repro):
    theirs = GitRepository(repro.folder / "mine")
    sources = dict.fromkeys(("src/mine/__init__.py", "src/mine/data.txt", "src/mine/notes.md"), "")
    theirs.commit("2023-01-01", sources | {"pyproject.toml": PYPROJECT, "MANIFEST.in": "global-exclude *.md"})
    theirs.git("tag", "v1.2")
    repro.write("cases/data/repro.py", SCRIPT)
    repro.matrix(e="project: mine", cases="[cases]")

    result = repro("run", *LOCAL).only

    assert (result["verdict"], result["packages"]["mine"]) == ("passed", "1.2")

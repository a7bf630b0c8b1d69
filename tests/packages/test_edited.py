"""An edit to a module reaches the installed project without a build, unless a build could do more with it."""

import pytest

from repro_matrix.packages.edited import copy_with_edits, digests_of
from repro_matrix.spec.checkout import Checkout, files_on_disk
from repro_matrix.system.archives import write_files

STATIC = b'[build-system]\nrequires = ["hatchling>=1"]\n[project]\nname = "mine"\nversion = "1"\n'
DYNAMIC = STATIC.replace(b'version = "1"', b'dynamic = ["version"]')
SITE = "lib/python3.12/site-packages"
MODULES = {"mine/__init__.py": b"", "mine/core.py": b"A = 1\n", "mine/about.py": b"__version__ = '1'\n"}


@pytest.fixture
def edit(tmp_path):
    """Return the new prefix's packages, or None if the project must be built."""

    def run(edits, files=None, installed=None):
        root, built, into = (tmp_path / name for name in ("project", "built", "new"))
        sources = {f"src/{name}": content for name, content in MODULES.items()}
        write_files(root, {"pyproject.toml": STATIC, "tests/test_a.py": b"#", **sources, **(files or {})})
        made = {"mine/__pycache__/core.cpython-312.pyc": b"old", "mine-1.dist-info/REQUESTED": b""}
        before = digests_of(Checkout(root, tuple(files_on_disk(root))))
        made["mine-1.dist-info/RECORD"] = f"mine/core.py,sha256={before['src/mine/core.py']},6\n".encode()
        write_files(built / SITE, MODULES | made | (installed or {}))
        for name, content in edits.items():
            (root / name).write_bytes(content)
        is_copied = copy_with_edits(Checkout(root, tuple(files_on_disk(root))), built, before, into)
        assert (built / SITE / "mine/core.py").read_bytes() == (installed or MODULES)["mine/core.py"]
        return into / SITE if is_copied else None

    return run


def test_the_edited_module_replaces_its_copy_its_bytecode_and_its_record(edit):
    site = edit({"src/mine/core.py": b"A = 22\n", "src/mine/__init__.py": b"B = 1", "tests/test_a.py": b""})
    assert [(site / name).read_bytes() for name in MODULES] == [
        b"B = 1",
        b"A = 22\n",
        MODULES["mine/about.py"],
    ]
    assert list(site.rglob("*.pyc")) == []
    assert (site / "mine-1.dist-info/RECORD").read_text().endswith(",7\n")
    assert (site / "mine-1.dist-info/REQUESTED").read_bytes() == b""


def test_a_version_that_is_read_from_another_module_does_not_stop_it(edit):
    assert edit({"src/mine/core.py": b"A = 2\n"}, {"pyproject.toml": DYNAMIC})


def test_a_version_that_is_read_from_outside_the_package_is_built(edit):
    assert (
        edit({"meta.py": b"VERSION = '2'"}, {"pyproject.toml": DYNAMIC, "meta.py": b"VERSION = '1'"}) is None
    )


@pytest.mark.parametrize(
    ("edits", "files", "installed"),
    [
        ({"src/mine/new.py": b""}, None, None),
        ({"pyproject.toml": STATIC + b"#"}, None, None),
        ({"src/mine/about.py": b"__version__ = '2'\n"}, {"pyproject.toml": DYNAMIC}, None),
        ({"src/mine/__init__.py": b"A = 2"}, {"tests/__init__.py": b""}, None),
        ({"src/mine/core.py": b"A = 2"}, None, {"mine/core.py": b"#!python\nA = 1\n"}),
        ({"src/mine/core.py": b"A = 2"}, {"setup.py": b"setup()"}, None),
        ({"src/mine/core.py": b"A = 2"}, {"pyproject.toml": STATIC.replace(b">=1", b"-mypyc")}, None),
        ({"src/mine/core.py": b"A = 2"}, {"hatch.toml": b"[build.hooks.custom]\npath = 'make.py'"}, None),
        ({"src/mine/core.py": b"A = 2"}, {"setup.cfg": b"[options]\ncmdclass = build_py=mine.Build"}, None),
    ],
    ids=["added", "settings", "version", "twin", "changed", "setup.py", "plugin", "hook", "cmdclass"],
)
def test_any_other_change_or_project_is_built(edit, edits, files, installed):
    assert edit(edits, files, installed) is None

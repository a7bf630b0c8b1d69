import copy
import json
import zipfile

import pytest

from support.cli import FIXTURES


@pytest.fixture
def edited(repro):
    """Writes a copy of a bundle, the stored one by default, with its manifest or its members changed."""

    def edit(change=lambda manifest: None, members=None, source=FIXTURES / "bundle-1/six-moves.repro.zip"):
        with zipfile.ZipFile(repro.folder / source) as archive:
            contents = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(contents["manifest.json"])
        change(manifest)
        contents |= {"manifest.json": json.dumps(manifest), **(members or {})}
        with zipfile.ZipFile(repro.folder / "edited.zip", "w") as archive:
            for name, content in contents.items():
                if content is not None:
                    archive.writestr(name, content)
        return "edited.zip"

    return edit


@pytest.fixture
def export(repro):
    """The `repro` fixture puts --json after one word, and these commands have two."""
    exporter = copy.copy(repro)
    exporter.program = [*repro.program, "export"]
    return exporter

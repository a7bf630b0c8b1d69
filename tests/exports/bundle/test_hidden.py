import zipfile

from support.offline import offline_variables


def test_an_export_leaves_hidden_folders_out_and_says_so(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    repro.write("c/repro.py")
    repro.write("c/.ssh/key", "a secret")

    bundle = repro("export bundle", "c", "-o", "c.zip", "--runtime", "local")
    dockerfile = repro("export dockerfile", "c", "--runtime", "local")

    with zipfile.ZipFile(repro.folder / "c.zip") as archive:
        assert archive.namelist() == ["manifest.json", "cases/0/c/repro.py"]
    assert "hidden folders: .ssh/key" in bundle.text
    assert ".ssh" not in dockerfile.data["dockerfile"]

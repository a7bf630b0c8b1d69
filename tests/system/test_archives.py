import io
import tarfile

import pytest

from repro_matrix.errors import BrokenError
from repro_matrix.system.archives import packed, unpack_files


def test_files_come_back_with_their_content_mode_and_time(tmp_path):
    (program := tmp_path / "program").write_text("#!/bin/sh")
    program.chmod(0o700)
    with packed({"bin/run": program, "a/b/text": b"x"}) as archive:
        unpack_files(archive, tmp_path / "out")
    run, text = tmp_path / "out/bin/run", tmp_path / "out/a/b/text"
    assert (run.stat().st_mode & 0o777, text.stat().st_mode & 0o777) == (0o755, 0o644)
    assert (text.read_bytes(), text.stat().st_mtime) == (b"x", 1_000_000_000)


@pytest.mark.parametrize(
    ("name", "kind"), [("../up", tarfile.REGTYPE), ("/top", tarfile.DIRTYPE), ("link", tarfile.SYMTYPE)]
)
def test_nothing_leads_out_of_the_folder(tmp_path, name, kind):
    entry, content = tarfile.TarInfo(name), io.BytesIO()
    entry.type, entry.linkname = kind, ".."
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(entry)
    with pytest.raises(BrokenError, match="not a plain file"):
        unpack_files(io.BytesIO(content.getvalue()), tmp_path / "out")
    assert list(tmp_path.iterdir()) == []

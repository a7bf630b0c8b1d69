"""The root filesystem of which a base is made."""

import os
import tarfile

from repro_matrix.backends.debian import unpack_essential
from repro_matrix.monitor import Monitor
from repro_matrix.system.archives import packed


def test_the_root_has_its_users_and_groups_before_an_engine_can_invent_them(tmp_path, monkeypatch):
    """In place of `dpkg-deb` stands a script, for which a package is a plain tar."""
    (tmp_path / "dpkg-deb").write_text('#!/bin/sh\ncat "$2"\n')
    (tmp_path / "dpkg-deb").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    accounts = {"passwd": b"root:*:0:0:root:/root:/bin/bash\n", "group": b"root:*:0:\n"}
    masters = {f"usr/share/base-passwd/{name}.master": text for name, text in accounts.items()}
    with packed(masters) as archive:
        (tmp_path / "base-passwd.deb").write_bytes(archive.read())

    with tarfile.open(unpack_essential([tmp_path / "base-passwd.deb"], tmp_path, Monitor())) as root:
        files = {entry.name: root.extractfile(entry).read() for entry in root if entry.isreg()}

    assert files == masters | {f"etc/{name}": text for name, text in accounts.items()}

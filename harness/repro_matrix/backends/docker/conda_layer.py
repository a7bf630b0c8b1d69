"""A Python and other conda packages, as a tar for an image or for the store's volume."""

import json
import sys
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from repro_matrix.backends.docker.layers import needed_by
from repro_matrix.backends.layout import UNUSED_MODULES
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.store.store import Store
from repro_matrix.system.machine import Platform, host_platform
from repro_matrix.system.processes import run_process

LOCAL_FIELDS = ("extracted_package_dir", "package_tarball_full_path", "link")


@contextmanager
def conda_layer(
    store: Store, platform: Platform, conda: CondaPackages, prefix: str, name: str, *, keep: bool = True
) -> Iterator[IO[bytes]]:
    """A tar of a folder called `name`, which holds these packages ready to run from `prefix`.

    Unless `keep`, their downloads are not added to the store.
    """

    def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        store.monitor.checkpoint()
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644  # whatever our umask was
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", int(entry.mtime)
        return entry

    with store.scratch() as scratch, (scratch / "layer.tar").open("w+b") as layer:
        Conda(store, platform).install(conda, scratch / "prefix", prefix, keep=keep)
        needs = anonymise(scratch / "prefix")
        # It runs on the host, so only if Python's own packages made it: a bundle may name any others.
        if sys.platform == "linux" and platform == host_platform() and is_bare_python(needs):
            # Some Pythons ship stale bytecode, which every check would compile again and could not keep.
            library = "lib/python" + ".".join(conda["python"].version.split(".")[:2])
            command = [f"{scratch}/prefix/bin/python", "-IS", "-m", "compileall", "-qq", "-j0"]
            run_process(
                [*command, "-x", UNUSED_MODULES, "-d", f"{prefix}/{library}", f"{scratch}/prefix/{library}"],
                store.monitor,
                {},
            )
        with tarfile.TarFile(fileobj=layer, mode="w", copybufsize=2**20) as archive:
            archive.add(scratch / "prefix", name, filter=as_root)
        yield layer


def anonymise(prefix: Path) -> dict[str, list[str]]:
    """Remove the mirror's address, which may hold a token, and our paths. Gives what each package needs."""
    needs = {}
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_bytes())
        needs[record["name"]] = [line.split()[0] for line in record.get("depends", ())]
        kept = {key: value for key, value in record.items() if key not in LOCAL_FIELDS}
        path.write_text(json.dumps(kept | {"channel": "conda-forge", "url": ""}), encoding="utf-8")
    return needs


def is_bare_python(needs: Mapping[str, Sequence[str]]) -> bool:
    """Whether there is nothing but Python and what it depends on."""
    return needed_by(["python"], needs) == set(needs)

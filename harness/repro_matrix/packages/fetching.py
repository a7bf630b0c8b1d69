"""Brings the files that an address names into the store, as one archive that is kept under its hash."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro_matrix.errors import BrokenError, ConfigError, ReproError, RequirementError
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Package
from repro_matrix.packages.network import VARIABLE
from repro_matrix.projects.git_files import check_out
from repro_matrix.projects.shareable import shareable
from repro_matrix.spec.address import ARCHIVES, Address
from repro_matrix.spec.checkout import Checkout, read_checkout
from repro_matrix.spec.git_source import GitSource, without_login
from repro_matrix.spec.request import Request
from repro_matrix.store.store import Store
from repro_matrix.system.archives import packed

FOLDER = "sources"


@dataclass(frozen=True)
class Fetched:
    archive: Path
    """In the store: a wheel, or source code."""
    sha256: str
    checkout: Checkout | None = None
    """For a repository or a folder: the files that the archive was made of."""


def stored_archive(sha256: str, store: Store) -> Path | None:
    return next(store.entry(FOLDER, sha256).glob("*"), None)


def keep_archive(file: Path, store: Store) -> Fetched:
    """Copy a file into the store. The hash is taken of the copy, which nothing else writes to."""
    with store.scratch() as scratch:
        (scratch / "new").mkdir()
        with shutil.copyfile(file, scratch / "new" / file.name).open("rb") as copy:
            sha256 = hashlib.file_digest(copy, "sha256").hexdigest()
        folder = store.entry(FOLDER, sha256)
        with store.exclusive(str(folder)):
            if not any(folder.glob("*")):
                (scratch / "new").replace(folder)
    return Fetched(next(folder.glob("*")), sha256)


@dataclass(frozen=True)
class Fetcher:
    """Asks each address once, so that a branch cannot move while an environment is resolved."""

    index: Index
    store: Store
    trusted: bool
    locked: Mapping[str | None, Package] = field(default_factory=dict)
    """By `origin`: what an address must give, in place of what it names now."""
    _fetched: dict[Address, Fetched] = field(default_factory=dict, init=False)

    def fetch(self, request: Request) -> Fetched:
        address = request.address
        assert address
        self._require_allowed(request)
        if address not in self._fetched:
            locked = self.locked.get(address.key)
            fetched = _fetch(request, self.index, self.store, locked.commit if locked else None)
            if locked and fetched.sha256 not in locked.sha256:
                raise BrokenError(
                    f"{request.place}: {request} no longer has the hash that is in the lock. "
                    "If it was meant to change, run `repro lock --upgrade`.",
                    packages=[request.name],
                )
            self._fetched[address] = fetched
        return self._fetched[address]

    def _require_allowed(self, request: Request) -> None:
        """For a stranger's report or bundle, only what the user typed is fetched."""
        if not (request.may_be_followed if self.trusted else request.chooser == "user"):
            kind = "a path or a variable of this machine" if self.trusted else "an address"
            raise RequirementError(
                f"{request.place}: that names {kind}, which is not followed for someone else's code. "
                f"If you trust it, list {request.name or 'it'} under `packages` yourself.",
                packages=[request.name],
            )


def _fetch(request: Request, index: Index, store: Store, commit: str | None) -> Fetched:
    """Get what the request's address names now. `commit` replaces a repository's revision."""
    address = request.address
    assert address
    if address.kind == "git":
        with _expanded(request, address) as location:
            folder = address.written_in.parent
            source = GitSource(location, commit or address.rev, base=folder, place=request.place)
            return _keep_files(check_out(source, store), request, store)
    if address.path and address.path.is_dir():
        top = address.path / address.subdirectory
        whole = read_checkout(f"{top}/", address.written_in, request.place)
        # Exports carry the archive as it is, so it never holds what they must leave out.
        return _keep_files(replace(whole, files=shareable(whole)), None, store)
    fetched = _keep_file(request, address, index, store)
    if address.sha256 not in ("", fetched.sha256):
        raise request.error(
            f"{address.filename} has the hash {fetched.sha256}, and not the one in its address. "
            "Find out why it changed."
        )
    return fetched


def _keep_file(request: Request, address: Address, index: Index, store: Store) -> Fetched:
    if address.path:
        if not (os.path.isfile(address.path) and address.filename.endswith(ARCHIVES)):
            raise request.error(f"{address.path} is not a folder, a wheel or an archive. Correct the path.")
        return keep_archive(address.path, store)
    from pypi_simple import DistributionPackage  # slow, and needed only with a network

    with _expanded(request, address) as url, store.scratch() as scratch:
        file = DistributionPackage(address.filename, url, None, None, None, {}, None, None)
        with store.monitor.step(f"download {address.filename}"):
            return keep_archive(index.download(file, scratch)[0], store)


def _keep_files(checkout: Checkout, request: Request | None, store: Store) -> Fetched:
    """The archive has fixed dates and owners, so the same files have the same hash on every machine."""
    below = request.address.subdirectory if request and request.address else ""
    if request and below and not (checkout.root / below).is_dir():
        raise request.error(
            f"it has no folder '{below}' at {checkout.commit[:10]}. Correct the subdirectory."
        )
    files = {f"source/{name}": checkout.root / name for name in checkout.files}
    with store.scratch() as scratch, packed(files) as content:
        with (scratch / "source.tar").open("wb") as archive:
            shutil.copyfileobj(content, archive)
        kept = keep_archive(scratch / "source.tar", store)
    return Fetched(kept.archive, kept.sha256, checkout)


@contextmanager
def _expanded(request: Request, address: Address) -> Iterator[str]:
    """Yield the address with its variables filled in, and keep their values out of any error."""
    values = {name: os.environ.get(name, "") for name in VARIABLE.findall(address.location)}
    for name in (name for name, value in values.items() if not value):
        raise request.error(f"its address needs the variable {name}, which is not set. Export it.")
    try:
        yield VARIABLE.sub(lambda found: values[found[1]], address.location)
    except ReproError as error:
        message = without_login(str(error))
        for name, value in values.items():
            message = message.replace(value, f"${{{name}}}")
        kind = ConfigError if isinstance(error, ConfigError) else BrokenError
        raise kind(message, packages=[request.name]) from None

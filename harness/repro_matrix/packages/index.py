"""Releases, their dates and their files, as package indexes list them."""

import errno
import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit
from zipfile import BadZipFile

import requests
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from remotezip import RemoteZip, RemoteZipError
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError, ReadTimeoutError
from urllib3.util import Retry

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.network import Indexes, certificates, patience
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store

# pypi_simple takes a third of the time of starting up, and a run that is locked and built never needs it.
if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

    File = DistributionPackage
else:
    File = object

logger = logging.getLogger(__name__)
RETRIES = 3
MAX_WAIT = 60
"""Seconds, whatever Retry-After asks for."""
MAX_MEMBER = 2**24
T = TypeVar("T")


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]
    date: datetime | None
    """When its first file was uploaded."""
    rank: int
    """The position of its index. The default index is last."""

    @property
    def yanked(self) -> bool:
        return all(file.is_yanked for file in self.files)

    @property
    def source(self) -> File | None:
        return next((file for file in self.files if file.package_type == "sdist"), None)


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), MAX_WAIT)


def _whole(fetch: Callable[[], T]) -> T:
    """A session retries only until an answer begins. This retries one that then stops or stalls."""
    for _ in range(RETRIES):
        try:
            return fetch()
        except (requests.exceptions.ChunkedEncodingError, requests.ConnectionError) as error:
            if isinstance(error, requests.ConnectionError) and not isinstance(
                error.args[0], ReadTimeoutError
            ):
                raise
    return fetch()


def _login(url: str) -> tuple[str, str] | None:
    address = urlsplit(url)
    return (
        (unquote(address.username or ""), unquote(address.password or "")) if "@" in address.netloc else None
    )


def _listed(response: requests.Response, name: str) -> list[File]:
    """The files on a package's page. pypi_simple leaves out the upload times of a page in HTML."""
    from pypi_simple import ProjectPage, RepositoryPage

    files = ProjectPage.from_response(response, name).packages
    if "html" in response.headers.get("content-type", "") and b"data-upload-time" in response.content:
        links = RepositoryPage.from_html(response.content).links
        times = {link.text: link.attrs.get("data-upload-time") for link in links}
        for file in files:
            if time := times.get(file.filename):
                uploaded = datetime.fromisoformat(str(time))
                file.upload_time = uploaded.replace(tzinfo=uploaded.tzinfo or UTC)
    return files


_LISTED: dict[Indexes, dict[str, list[Release]]] = {}
"""A command lists each package once, however many environments ask."""


class Index:
    def __init__(self, addresses: Indexes, monitor: Monitor, wanted: Sequence[str] = ()) -> None:
        """`wanted` names the packages that the user asked for."""
        self.addresses = addresses
        self._wanted = wanted
        self._open: set[str] = set()
        self._monitor = monitor
        self._timeout = (min(10, patience()), patience())
        self._known = _LISTED.setdefault(addresses, {})

    @contextmanager
    def _session(self, doing: str) -> Iterator[requests.Session]:
        from pypi_simple import UnsupportedContentTypeError, UnsupportedRepoVersionError

        self._monitor.checkpoint()
        logger.debug("%s", doing)
        retry = _Retry(RETRIES, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
        try:
            with requests.Session() as session:
                session.verify = str(certificates())
                for scheme in ("http://", "https://"):
                    session.mount(scheme, HTTPAdapter(max_retries=retry))
                yield session
        except (OSError, ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
            full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = (
                "Free some space." if full else "Check the network, and the index's address and credentials."
            )
            raise BrokenError(self.addresses.redact(f"could not {doing}: {error}\n{advice}")) from None

    def releases(self, name: str) -> list[Release]:
        """Oldest first, from every index. Empty if none has the package."""
        if name not in self._known:
            grouped: dict[tuple[Version, int], list[File]] = defaultdict(list)
            for rank, url in enumerate((*self.addresses.extra, self.addresses.default)):
                for file in self._files(name, url):
                    try:
                        grouped[Version(file.version or ""), rank].append(file)
                    except InvalidVersion:
                        continue
            # An undated index often mirrors, or rebuilds as +local, what a dated one has.
            dates: dict[Version, list[datetime]] = defaultdict(list)
            for (version, _), files in grouped.items():
                dates[Version(version.public)] += [file.upload_time for file in files if file.upload_time]
            self._known[name] = [
                Release(version, tuple(files), min(dates[Version(version.public)], default=None), rank)
                for (version, rank), files in sorted(grouped.items())
            ]
        return self._known[name]

    def list_ahead(self, names: Iterable[str]) -> None:
        """List several packages at once, so that `releases` has them ready."""
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.releases, names))

    def _page(
        self, session: requests.Session, url: str, path: str, stream: bool = False
    ) -> requests.Response:
        """The login is kept out of the address, which errors quote."""
        from pypi_simple import ACCEPT_ANY

        get = partial(session.get, headers={"Accept": ACCEPT_ANY}, timeout=self._timeout, stream=stream)
        address = f"{requests.utils.urldefragauth(url).rstrip('/')}/{path}"
        return _whole(lambda: get(address, auth=_login(url)))

    def _lets_us_in(self, session: requests.Session, url: str) -> bool:
        """Whether an index shows its front page, or a package that was asked for."""
        for path in ("", *(f"{name}/" for name in self._wanted)):
            if url not in self._open:
                with self._page(session, url, path, stream=True) as response:
                    if response.ok:
                        self._open.add(url)
        return url in self._open

    def _files(self, name: str, url: str) -> list[File]:
        with self._session(f"list the releases of {name}") as session:
            response = self._page(session, url, f"{canonicalize_name(name)}/")
            # A bucket answers 403 for what it lacks. But so does an index that refuses the login, and
            # to pass over that one would let another index's package of the same name take its place.
            if response.status_code == 404 or (
                response.status_code == 403 and self._lets_us_in(session, url)
            ):
                return []
            response.raise_for_status()
            self._open.add(url)
            return [file for file in _listed(response, name) if file.package_type in ("wheel", "sdist")]

    def files(self, name: str, version: str) -> list[File]:
        return [file for r in self.releases(name) if r.version == Version(version) for file in r.files]

    def _auth(self, file: File) -> tuple[str, str] | None:
        origin = urlsplit(file.url)
        indexes = map(urlsplit, (*self.addresses.extra, self.addresses.default))
        own = next((i for i in indexes if (i.hostname, i.port) == (origin.hostname, origin.port)), origin)
        return _login(own.geturl())

    def members(self, wheel: File, names: Iterable[str]) -> dict[str, bytes] | None:
        """Those of these files that the wheel holds, by range requests. None if they cannot be had so."""
        with self._session(f"read from {wheel.filename}") as session:
            options = {"session": session, "auth": self._auth(wheel), "timeout": self._timeout}
            try:
                with RemoteZip(
                    wheel.url, support_suffix_range=False, **options, allow_redirects=True
                ) as archive:
                    small = {entry.filename for entry in archive.infolist() if entry.file_size < MAX_MEMBER}
                    return {name: archive.read(name) for name in names if name in small}
            except (RemoteZipError, BadZipFile, HTTPError):
                return None

    def download(self, file: File, folder: Path) -> tuple[Path, str]:
        """The file and its SHA-256."""
        path = folder / Path(file.filename).name
        with self._session(f"download {file.filename}") as session:
            for _ in range(2):  # a second time, in case it was damaged on the way
                digest = _whole(lambda: self._save(session, file, path))
                if file.digests.get("sha256", digest) == digest:
                    return path, digest
        raise BrokenError(f"{file.filename} does not match the hash that its index lists. Run again.")

    def _save(self, session: requests.Session, file: File, path: Path) -> str:
        digest = hashlib.sha256()
        with (
            session.get(file.url, stream=True, timeout=self._timeout, auth=self._auth(file)) as response,
            path.open("wb") as out,
        ):
            response.raise_for_status()
            for chunk in response.iter_content(1 << 20):
                self._monitor.checkpoint()
                digest.update(chunk)
                out.write(chunk)
        return digest.hexdigest()


def index_for(environment: Environment, store: Store) -> Index:
    wanted = [request.name for request in environment.packages]
    return Index(Indexes.expand(environment.index, environment.place), store.monitor, wanted)

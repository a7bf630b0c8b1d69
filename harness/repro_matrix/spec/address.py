"""Where a package comes from when it is on no index: a git repository, a URL or a path, as pip writes them.

This reads only the text. packages/fetching.py gets the files.
"""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from repro_matrix.errors import ConfigError
from repro_matrix.spec.git_source import FULL_HASH, URL, without_login

Chooser = Literal["user", "local", "remote"]
"""Who wrote an address: the user, or someone else's code that lies on this machine or was fetched."""
ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip", ".tar.bz2", ".tar.xz", ".tar")
START = re.compile(r"(git|hg|svn|bzr)\+|[a-z]+://|file:|(\.\.?|~)(/|$)|/", re.IGNORECASE)
FORMS = (
    "Write git+https://HOST/REPOSITORY@REVISION, the URL of a wheel or an archive, or a path such as ./lib."
)


@dataclass(frozen=True)
class Address:
    kind: Literal["git", "url", "path"]
    location: str
    """A URL, with its variables unexpanded, or a path from the folder of `written_in`."""
    rev: str = "HEAD"
    subdirectory: str = ""
    """The folder to build, where that is not the top one."""
    sha256: str = ""
    """The hash that the file must have, if one was written."""
    egg: str = ""
    """The package's name and extras, if the address gives them."""
    written_in: Path = field(default=Path("matrix.yaml"), compare=False)

    @property
    def key(self) -> str:
        """Stands for it in a lock. A login is no part of it, since each user has their own."""
        parts = [self.kind, without_login(self.location), self.rev, self.subdirectory, self.sha256]
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:16]

    @property
    def path(self) -> Path | None:
        """Where it lies on this machine. None if it must be fetched."""
        if self.kind == "url" or (self.kind == "git" and URL.match(self.location)):
            return None
        return (self.written_in.parent / Path(self.location).expanduser()).resolve()

    @property
    def filename(self) -> str:
        path = unquote(urlsplit(self.location).path) if self.kind == "url" else self.location
        return Path(path).name

    @property
    def is_fixed(self) -> bool:
        """Whether it can never come to mean other files."""
        return bool(self.sha256 or (self.kind == "git" and re.fullmatch(FULL_HASH, self.rev)))

    def label(self, package: str) -> str:
        """A short name for a cell's id. Ids are in locks and reports, so it names no host or folder."""
        if self.kind == "git":
            text = f"git@{self.rev[:10] if self.is_fixed else self.rev}"
        elif self.filename.endswith(ARCHIVES):
            text = re.sub(rf"(?i)^{package.replace('-', '[-_.]')}-", "", self.filename)
            text = re.sub(r"-.*\.whl$", ".whl", text)
        else:
            text = self.kind
        return re.sub(r"[^\w.@+-]+", "-", text)


def is_address(text: str) -> bool:
    return bool(START.match(text.strip())) or text.strip().endswith(ARCHIVES)


def parse_address(typed: str, place: str, written_in: Path) -> Address:
    text, _, fragment = typed.strip().partition("#")
    try:
        if not typed.strip().isprintable():
            raise ValueError("it holds a line break or a control character")
        options = _options(fragment)
        if text.lower().startswith(("git+", "git://")):
            location, rev = _repository(text[len("git+") :] if text[3] == "+" else text)
            return Address("git", location, rev, **options, written_in=written_in)
        if re.match(r"(?i)https?://[^/]", text):
            if not unquote(urlsplit(text).path).endswith(ARCHIVES):
                raise ValueError("it does not end as a wheel or an archive does. A repository needs git+")
            return Address("url", text, "HEAD", **options, written_in=written_in)
        if URL.match(text):
            raise ValueError("a repository needs git+ before it")
        if re.match(r"(?i)[a-z]+(\+|://)", text) and not text.startswith("file:"):
            raise ValueError("only git, http, https and files can be read")
        return Address("path", _without_scheme(text), "HEAD", **options, written_in=written_in)
    except ValueError as error:
        raise ConfigError(f"{place}: '{without_login(typed)}' cannot be used: {error}. {FORMS}") from None


def _options(fragment: str) -> dict[str, str]:
    options = dict(parse_qsl(fragment, keep_blank_values=True))
    for name in options.keys() - {"egg", "subdirectory", "sha256"}:
        raise ValueError(f"after # it may have only egg=, subdirectory= and sha256=, and not '{name}'")
    if not re.fullmatch(r"[0-9a-f]{64}", options.get("sha256", "0" * 64)):
        raise ValueError("its sha256 is not 64 hexadecimal digits")
    folder = Path(options.get("subdirectory", ""))
    if folder.is_absolute() or ".." in folder.parts or not str(folder).isprintable():
        raise ValueError("its subdirectory is not inside it")
    return options | {"subdirectory": "/".join(folder.parts)}


def _repository(text: str) -> tuple[str, str]:
    """The repository and the revision. An @ before the path belongs to a login."""
    host = re.match(r"[a-zA-Z]+://[^/]*|[\w.-]+@[\w.-]+:|", text)
    assert host
    path, separator, rev = text[host.end() :].partition("@")
    if host[0] and not (URL.match(text) or text.startswith("file://")):
        raise ValueError("git is read only through https, http, ssh, git and file")
    if not path.strip("/") or path.startswith("-"):
        raise ValueError("it names no repository")
    if separator and not re.fullmatch(r"[^-\s]\S*", rev):
        raise ValueError("what follows @ is not a commit, a tag or a branch")
    return _without_scheme(host[0] + path), unquote(rev) or "HEAD"


def _without_scheme(text: str) -> str:
    if not text.startswith("file:"):
        return text
    address = urlsplit(text)
    if address.netloc not in ("", "localhost"):
        raise ValueError("a file URL starts with three slashes")
    return unquote(address.path)

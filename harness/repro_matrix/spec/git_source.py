"""A git repository at a revision, as the user typed it. projects/git.py turns it into files."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

URL = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:", re.IGNORECASE)
FULL_HASH = r"[0-9a-f]{40}|[0-9a-f]{64}"
FOLDER_NAME = r"\w[\w.+-]{0,99}"


@dataclass(frozen=True)
class GitSource:
    address: str
    """A URL, or a path from `base`."""
    rev: str = "HEAD"
    extras: tuple[str, ...] = ()
    folder: str = ""
    """The name of the folder that its files are put in. By default it is the one that `git clone` gives."""
    base: Path = Path()
    place: str = field(default="", compare=False)
    without: tuple[str, ...] = ()
    """Requirements that are not installed. Only the project has any, and they hold for its siblings too."""

    @property
    def path(self) -> Path | None:
        """Where it lies on this machine. None if it must be fetched."""
        if URL.match(self.address):
            return None
        if self.address.startswith("file://"):
            return Path(unquote(urlsplit(self.address).path))
        return (self.base / Path(self.address).expanduser()).resolve()

    @property
    def public_address(self) -> str:
        """An address that works from any folder, and holds no password or token."""
        return str(self.path or without_login(self.address))

    @property
    def name(self) -> str:
        last = re.split(r"[/:]", self.public_address.rstrip("/").removesuffix("/.git"))[-1]
        usual = last.removesuffix(".git")
        return self.folder or (usual if re.fullmatch(FOLDER_NAME, usual) else "repository")

    @property
    def is_fixed(self) -> bool:
        """Whether `rev` can never come to mean another commit."""
        return re.fullmatch(FULL_HASH, self.rev) is not None


def without_login(text: str) -> str:
    return re.sub(r"(?i)(https?://)[^/@\s]{1,1000}@", r"\1", text)

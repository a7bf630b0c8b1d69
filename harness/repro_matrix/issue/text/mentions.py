"""One place where a report gives a version."""

import re
from dataclasses import dataclass
from enum import IntEnum

from packaging.version import InvalidVersion, Version

VERSION = (
    r"\d{1,8}(?:\.\d{1,8}){1,4}(?:\.[xX*])?(?:[.-]?(?:a|b|rc|post|dev)\d{1,12})*"
    r"(?:\+[A-Za-z0-9.]{0,40}[A-Za-z0-9])?"
)
WORKS = re.compile(
    r"\b(work(s|ed|ing)?|fine|ok(ay)?|pass(es|ed)|succe(eds|ssful(ly)?)|finishes|correct(ly)?|good|up to"
    r"|until|before|previous(ly)?|prior to|downgrad\w+|revert\w*|roll(ed|ing)? back|fix(es|ed)|solve[sd]"
    r"|workaround|no (error|problem|issue)s?|funciona\w*|fonctionn\w+|funktionier\w+|работа\w+)\b"
    r"|正常|没问题|没有问题|動作し|動き",
    re.IGNORECASE,
)
DOES_NOT = re.compile(
    r"\b(not|no(?! (error|problem|issue))|never|stop\w*|fail\w*|br(eak|oke)\w*|crash\w*"
    r"|nicht|pas|plus|não|не)\b|n['’]t|不|无法|报错|ません|ない",
    re.IGNORECASE,
)
NOT_SEEN = re.compile(r"(not|n['’]t) (see|reproduce|happen|occur)\b|[✅✔✓]", re.IGNORECASE)


class Weight(IntEnum):
    """The lowest that names a package decides its version."""

    LISTED = 0
    PROSE = 1
    COMMAND = 2
    UNNAMED = 3
    BY_OTHERS = 4


@dataclass(frozen=True)
class Mention:
    name: str
    """Normalised. Empty where the sentence names no package."""
    version: str
    """A version, `2.9.*`, or from a command a specifier or `*`."""
    weight: Weight
    evidence: str
    works: bool = False
    """The report says that this one is healthy."""
    stated: bool = True


def says_it_works(text: str) -> bool:
    return bool(NOT_SEEN.search(text) or (WORKS.search(text) and not DOES_NOT.search(text)))


def version_of(text: str, *, whole: bool = False) -> str | None:
    """`2.9` is a series, unless it is known to be the whole version."""
    bare = re.sub(r"\.[xX*].*", "", text)
    try:
        version = Version(bare)
    except InvalidVersion:
        return None
    partial = bare != text or (
        not whole and len(version.release) < 3 and str(version) == version.base_version
    )
    return f"{version}.*" if partial else str(version)


def quoted(text: str) -> str:
    return f"“{' '.join(text[:2000].split())[:70]}”"

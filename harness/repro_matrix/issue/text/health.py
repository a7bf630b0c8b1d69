"""Whether some words say that a version works, that it fails, or neither."""

import re

_TROUBLE = r"(error|problem|issue|trouble|bug|warning|crash|exception|failure)"
ALL_CLEAR = re.compile(
    r"(not|n['’]t|never) (\w+ )?(see|saw|reproduc\w+|happen\w*|occur\w*|fail|crash|raise|throw|hang|warn"
    r"|affected|present)\b"
    rf"|\b(no|without) (such |any |an? |this |the )?{_TROUBLE}s?\b"
    rf"|(not|n['’]t) (have|get|show|give) (this|that|the|any|such an?) {_TROUBLE}"
    r"|\blast (known )?(good|working)\b|\bunaffected\b|\bregress\w+ (from|compared|relative)\b|[✅✔✓👍]",
    re.IGNORECASE,
)
"""These hold a negative word or a word for trouble, and yet say that all is well."""
DOES_NOT = re.compile(
    r"\b(not|no|never|cannot|stop\w*|fail\w*|br(eak|oke)\w*|crash\w*|nicht|pas|plus|não|не)\b"
    r"|n['’]t|不|无法|报错|ません|ない|[❌✗✘👎]",
    re.IGNORECASE,
)
CURED = re.compile(
    r"\b(downgrad\w+|revert\w*|roll(ed|ing)? back|(go|going|went) back|fix(es|ed)|(re)?solve[sd]|workaround"
    r"|(go|goes|went) away|disappear\w*|is gone)\b",
    re.IGNORECASE,
)
GOES_WRONG = re.compile(
    r"\b(wrong\w*|incorrect\w*|bad|buggy|\w{0,40}errors?|exception|raises?|throws?"
    r"|segfault\w*|hangs|blows up|die[sd]|chokes?|explodes?|KO)\b",
    re.IGNORECASE,
)
WORKS = re.compile(
    r"\b(work(s|ed|ing)?|fine|ok(ay)?|pass(es|ed)|tests pass|succe(eds|eded|ssful(ly)?)|finishes"
    r"|correct(ly)?|good"
    r"|up to|until|before|previous(ly)?|prior to|formerly|used to|as expected"
    r"|(is|was|goes|went|runs|ran) well|the (right|expected) (answer|result|value|output)s?"
    r"|(old|older|earlier) (version|release|env\w*|setup|machine|laptop|one)s?"
    r"|funciona\w*|fonctionn\w+|funktionier\w+|работа\w+)\b"
    r"|正常|没问题|没有问题|動作し|動き",
    re.IGNORECASE,
)


def health_of(text: str) -> bool | None:
    """True for words such as "it works", False for "it fails", and None where they say neither."""
    if ALL_CLEAR.search(text):
        return True
    if DOES_NOT.search(text):
        return False
    if CURED.search(text):
        return True
    if GOES_WRONG.search(text):
        return False
    return True if WORKS.search(text) else None


def says_it_works(text: str) -> bool:
    return health_of(text) is True

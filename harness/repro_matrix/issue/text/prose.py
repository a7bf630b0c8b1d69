"""Versions in sentences of any language, and in the commands that installed them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from repro_matrix.issue.text.mentions import VERSION, Mention, Weight, quoted, says_it_works, version_of
from repro_matrix.issue.text.names import SYSTEM, WELL_KNOWN, is_name, kin, of_word

TOKEN = re.compile(
    rf"(?P<version>(?<![\d.])(?:{VERSION}|\d{{1,4}}(?:\.[xX*])?)(?![\w]|\.\d))"
    r"|(?P<word>[A-Za-z][A-Za-z0-9]*(?:[_-][A-Za-z][A-Za-z0-9]*)*)|(?P<bound>[<>!~]=|(?<![-=])>|<)",
    re.ASCII,
)
GLUED = re.compile(r"(?<=[A-Za-z])(?=\d{1,2}\.\d)")
"""`python3.8`, `v2.1` and `TF2.11`."""
CLAUSE = re.compile(r"[.;!?,](?:\s|$)|[。；，！？、]|\b(?:but|while|whereas|however|pero|mais|aber|но)\b|但")
FOR_VERSION = re.compile(r"(?i)v|ver|vers[a-z]*|release")
LINKING = re.compile(r"(?i)n|o|is|was|at|to|from|the|of|de|von|di|do|da|la|en|in|es|est|ist|package|library")
"""May stand between a name and its version. The first two are what is left of `versión` and `versão`."""
ANSWER = re.compile(rf"\W{{0,20}}([Vv]ersion\"?: *\"?)?v?{VERSION}(-\S+)?( {VERSION})?\W{{0,20}}$")
"""It belongs to the label above it."""
UNITS = re.compile(r"\s?(%|[KMGT]i?B|[mµ]?s\b|sec|min|hours?|days?|years?|x\b|times)", re.IGNORECASE)
INSTALL = re.compile(r"\b(?:(?:pip3?|conda|mamba) install|(?:poetry|uv) add) ([^`;&|#]{1,400})")
TAKES_A_VALUE = re.compile(
    r"-[irfcetn]|--[\w-]*(url|index|links|target|prefix|requirement|channel|name|host)"
)
MAX_WIDTH = 5000
REACH = 4


def _is_known(name: str | None, known: Collection[str]) -> bool:
    return name is not None and (kin(name) in known or kin(name) in WELL_KNOWN)


def _name_for(
    before: Sequence[str], after: Sequence[str], version: str, known: Collection[str]
) -> str | None:
    """`before` are the words since the last version, nearest first. Empty for an unnamed version."""
    announced = any(FOR_VERSION.fullmatch(word) for word in before[:2])
    nearest = [word for word in before if not (FOR_VERSION.fullmatch(word) or LINKING.fullmatch(word))]
    name = of_word(nearest[0]) if nearest else None
    if "." not in version:
        adjacent = nearest[:1] == before[:1] and _is_known(name, known)
        return name if (announced or adjacent) and name != "python" and int(version) < 100 else None
    if _is_known(name, known):
        return name
    if any(word.lower() in SYSTEM for word in nearest[:1]):
        return None
    for word, following in pairwise(after):
        if re.fullmatch(r"of|de|von|di|do|da", word) and _is_known(of_word(following), known):
            return of_word(following)
    if name and (version.count(".") > 1 or announced or "-" in name) and not name.endswith("ed"):
        return name
    unnamed = "" if announced or nearest[:1] != before[:1] or name is None else None
    reach = REACH if announced or version.count(".") > 1 else 0
    return next((name for name in map(of_word, before[:reach]) if _is_known(name, known)), unnamed)


def _in_clause(clause: str, known: Collection[str], carried: str) -> Iterator[Mention]:
    tokens = list(TOKEN.finditer(clause))
    works = says_it_works(clause)
    before: list[str] = []
    for index, token in enumerate(tokens):
        if not token["version"]:
            before = [token[0], *before[:8]]
            continue
        after = [other[0] for other in tokens[index + 1 : index + 4]]
        is_bound = index and tokens[index - 1]["bound"]
        name = (
            None
            if is_bound or UNITS.match(clause, token.end())
            else _name_for(before, after, token[0], known)
        )
        if name is not None and (version := version_of(token[0])):
            rest = clause[token.end() : token.end() + 40]
            left_behind = re.match(r"\s*(to|->|=>|→)\s+(\S+ )?v? ?\d", rest) is not None
            healthy = left_behind != works if "downgrad" in clause.lower() else left_behind or works
            context = quoted(clause[tokens[max(0, index - 4)].start() : tokens[index : index + 5][-1].end()])
            if name or carried or token[0].count(".") > 1:
                yield Mention(
                    name or carried,
                    version,
                    Weight.PROSE if name or carried else Weight.UNNAMED,
                    context,
                    healthy,
                )
            carried = (
                name if name and (left_behind or (name != "python" and _is_known(name, known))) else carried
            )
        before = []


def in_sentences(text: str, known: Collection[str]) -> Iterator[Mention]:
    """`known` are the packages that the script and the traceback name."""
    if ANSWER.match(text[:MAX_WIDTH]):
        return
    text = re.sub(r"\S{0,300}(?:://|[/\\]\w+[/\\])\S*", " ", text[:MAX_WIDTH])
    text = re.sub(
        r"(?<![\w.+])([A-Za-z]{1,30}\d{1,2}\.\d)",
        lambda found: GLUED.sub(" ", found[0]),
        text,
        flags=re.ASCII,
    )
    label, colon, answer = text.partition(":")
    of_system = colon and len(label) < 40 and not SYSTEM.isdisjoint(re.findall(r"\w+", label.lower()))
    if of_system:
        text = re.sub(rf"^\W*(version )?{VERSION}", "", answer)  # as in `CUDA used to build PyTorch: 10.2`
    carried = ""
    for clause in CLAUSE.split(INSTALL.sub(" ", text)):
        for mention in _in_clause(clause, known, carried):
            carried = mention.name if mention.name != "python" and _is_known(mention.name, known) else carried
            if mention.name or not of_system:
                yield mention


def in_commands(text: str) -> Iterator[Mention]:
    """Names and versions alone. Options, paths and addresses are passed over."""
    for command in INSTALL.finditer(text[:MAX_WIDTH]):
        works = says_it_works(text[: command.start()][-80:] + " " + text[command.end() :][:80])
        words = [word.strip("'\"") for word in command[1].split()]
        # In a sentence, nothing marks where the command ends.
        alone = not text[: command.start()].strip(" $!%>").removesuffix("-m").strip(" python3.uv")
        enclosed = text[command.end() : command.end() + 1] == "`"
        for previous, word in zip(["", *words], words, strict=False):
            found = re.fullmatch(r"([\w.-]+?)(?:\[[\w,-]*\])?([<>=!~][<>=!~\w.,*+]*)?", word)
            if TAKES_A_VALUE.fullmatch(previous) or not found or not is_name(found[1]):
                continue
            name, version = of_word(found[1]), _specified(found[2] or "")
            if name and version and (alone or enclosed or found[2]):
                yield Mention(name, version, Weight.COMMAND, quoted(command[0]), works)


def _specified(text: str) -> str | None:
    if exact := re.fullmatch(rf"(==?)({VERSION})", text):
        return version_of(exact[2], whole=exact[1] == "==")
    try:
        return None if text.startswith("=") else str(SpecifierSet(text)) or "*"
    except InvalidSpecifier:
        return None

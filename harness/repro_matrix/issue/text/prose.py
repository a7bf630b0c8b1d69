"""Versions in sentences of any language, and in the commands that installed them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from repro_matrix.issue.text.clauses import RUNS_NOW, Clause, clauses_of
from repro_matrix.issue.text.health import health_of, says_it_works
from repro_matrix.issue.text.mentions import VERSION, Mention, Weight, quoted, version_of
from repro_matrix.issue.text.names import NICKNAMES, SYSTEM, WELL_KNOWN, is_name, kin, of_word

TOKEN = re.compile(
    rf"(?P<version>(?<![\d.])(?:{VERSION}|\d{{1,4}}(?:\.[xX*])?)(?![\w]|\.\d))"
    r"|(?P<word>[A-Za-z][A-Za-z0-9]*(?:[_-][A-Za-z][A-Za-z0-9]*)*)|(?P<bound>[<>!~]=|(?<![-=])>|<)",
    re.ASCII,
)
GLUED = re.compile(r"(?<=[A-Za-z])(?=\d{1,2}\.\d)")
"""`python3.8`, `v2.1` and `TF2.11`."""
BRACKET = re.compile(r" ?\([\w ]{1,12}\)")
PAST_TENSE = re.compile(r"(?i)\b(?:was|were|had|gave|ran|returned|printed|produced|earlier|formerly)\b")
MOVING = re.compile(
    r"(?i)\b(?:(?:up|down)grad|updat|mov(?:ed|ing)|switch|bump|revert|pin|back to|up to|went)"
)
LEFT_BEHIND = re.compile(r"\s{0,3}(to|->|=>|→)\s{1,3}(\S{1,40} )?v? ?\d")
FIRST_TO_FAIL = re.compile(
    r"(?i)\b(?:before|prior to"
    r"|(?:until|before) (?:\w+ ){0,2}(?:upgrad|updat|mov|switch)\w* (?:\S+ ){0,3}?to)"
    r" (?:(?!(?:with|on|in|using) )[\w-]+[ =]+){0,2}v?$"
)
"""In "it worked before 2.0" and "it worked until I moved to 2.0", it is 2.0 that fails."""
FOR_VERSION = re.compile(r"(?i)v|ver|ver[si][a-z]*n|vers[a-z]*|releases?")
LINKING = re.compile(
    r"(?i)n|o|is|was|at|to|from|the|of|de|von|di|do|da|la|en|in|es|est|ist|package|library"
    r"|here|installed|now|currently|still"
)
"""May stand between a name and its version. The first two are what is left of `versión` and `versão`."""
ANSWER = re.compile(rf"\W{{0,20}}([Vv]ersion\"?: *\"?)?v?{VERSION}(-\S+)?( {VERSION})?\W{{0,20}}$")
"""It belongs to the label above it."""
ATTRIBUTE = re.compile(r"\b(\w{1,80})\.__version__\b(?:\W{1,5}(?:gives|returns|shows|prints|says))?")
UNITS = re.compile(r"\s?(%|[KMGT]i?B|[mµ]?s\b|sec|min|hours?|days?|years?|x\b|times)", re.IGNORECASE)
INSTALL = re.compile(r"\b(?:(?:pip3?|conda|mamba) install|(?:poetry|uv) add) ([^`;&|#]{1,400})")
TAKES_A_VALUE = re.compile(
    r"-[irfcetn]|--[\w-]*(url|index|links|target|prefix|requirement|channel|name|host)"
)
MAX_WIDTH = 5000
REACH = 4


def _is_known(name: str | None, known: Collection[str]) -> bool:
    return name is not None and (kin(name) in known or kin(name) in WELL_KNOWN)


def _is_of_system(before: Sequence[str]) -> bool:
    return any(word.lower() in SYSTEM for word in before[:1])


def _name_for(
    before: Sequence[str], after: Sequence[str], version: str, known: Collection[str]
) -> str | None:
    """`before` are the words since the last version, nearest first. Empty for an unnamed version."""
    announced = any(FOR_VERSION.fullmatch(word) for word in before[:2])
    nearest = [word for word in before if not (FOR_VERSION.fullmatch(word) or LINKING.fullmatch(word))]
    name = of_word(nearest[0]) if nearest and health_of(nearest[0]) is None else None
    if "." not in version:
        adjacent = nearest[:1] == before[:1] and _is_known(name, known)
        return name if (announced or adjacent) and name != "python" and int(version) < 100 else None
    if _is_known(name, known):
        return name
    if _is_of_system(nearest):
        return None
    for word, following in pairwise(after):
        if re.fullmatch(r"of|de|von|di|do|da", word) and _is_known(of_word(following), known):
            return of_word(following)
    if name and (version.count(".") > 1 or announced or "-" in name) and not name.endswith("ed"):
        return name
    unnamed = "" if announced or nearest[:1] != before[:1] or name is None else None
    reach = REACH if announced or version.count(".") > 1 else 0
    return next((name for name in map(of_word, before[:reach]) if _is_known(name, known)), unnamed)


def _may_be_a_version(clause: str, token: re.Match[str], before: Sequence[str]) -> bool:
    """For a number with no name. `1.5` is more often a value, as in "I get 2.0 instead of 1.5"."""
    if token[0].count(".") > 1 or any(FOR_VERSION.fullmatch(word) for word in before[:2]):
        return True
    nearest = before[0].lower() if before else ""
    if nearest in ("to", "from"):
        return bool(MOVING.search(clause))
    is_judged = health_of(clause) is not None
    return nearest in ("since", "under") or (is_judged and nearest in ("", "in", "on", "with", "until"))


def _is_judged_in_brackets(clause: str, token: re.Match[str]) -> bool:
    """As in `1.12 (fine)`."""
    remark = BRACKET.match(clause, token.end())
    return "." in token[0] and remark is not None and health_of(remark[0]) is not None


def _is_healthy(clause: Clause, token: re.Match[str]) -> bool:
    left_behind = LEFT_BEHIND.match(clause.text, token.end()) is not None
    if "downgrad" in clause.text.lower():
        return left_behind != bool(clause.health)
    if FIRST_TO_FAIL.search(clause.text[max(0, token.start() - 80) : token.start()]):
        return left_behind
    return left_behind or bool(clause.health)


def _in_clause(clause: Clause, known: Collection[str], carried: str) -> Iterator[Mention]:
    """`carried` is the package that the line last spoke of, to which a version with no name belongs."""
    text = clause.text
    tokens = list(TOKEN.finditer(text))
    current = RUNS_NOW.search(text) is not None
    past = PAST_TENSE.search(text) is not None
    before: list[str] = []
    follows_a_version = False
    for index, token in enumerate(tokens):
        if not token["version"]:
            before = [token[0], *before[:8]]
            continue
        after = [other[0] for other in tokens[index + 1 : index + 4]]
        is_bound = index and tokens[index - 1]["bound"]
        is_amount = is_bound or UNITS.match(text, token.end())
        name = None if is_amount else _name_for(before, after, token[0], known)
        if before and "." in token[0] and text.endswith("==", 0, token.start()):
            name = of_word(before[0]) if len(before[0]) > 2 else name
        continues = follows_a_version and (not before or before[0].lower() in ("and", "or", "to"))
        if name == "" and not (continues or _may_be_a_version(text, token, before)):
            name = None
        elif name is None and _is_judged_in_brackets(text, token) and not _is_of_system(before):
            name = ""
        follows_a_version = False
        if name is not None and (version := version_of(token[0])):
            context = quoted(text[tokens[max(0, index - 4)].start() : tokens[index : index + 5][-1].end()])
            weight = Weight.PROSE if name or carried else Weight.UNNAMED
            works = _is_healthy(clause, token)
            fails = clause.health is False and not works
            yield Mention(
                name or carried, version, weight, context, works, current=current, past=past, fails=fails
            )
            follows_a_version = True
            if name and (
                LEFT_BEHIND.match(text, token.end()) or (name != "python" and _is_known(name, known))
            ):
                carried = name
        before = []


def _named_by(label: str, known: Collection[str]) -> str:
    """The one package in a label such as "SymPy releases that I tried"."""
    words = re.findall(r"[\w-]+", label)
    named = {name for word in words if (name := of_word(word)) and _is_known(name, known)}
    return named.pop() if len(named) == 1 and any(map(FOR_VERSION.fullmatch, words)) else ""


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
    text = ATTRIBUTE.sub(lambda found: f"{NICKNAMES.get(found[1], found[1])} version ", text)
    label, colon, answer = text.partition(":")
    of_system = colon and len(label) < 40 and not SYSTEM.isdisjoint(re.findall(r"\w+", label.lower()))
    if of_system:
        text = re.sub(rf"^\W*(version )?{VERSION}", "", answer)  # as in `CUDA used to build PyTorch: 10.2`
    carried = _named_by(label, known) if colon and len(label) < 80 and not of_system else ""
    if carried and re.match(rf"\W{{0,20}}v?{VERSION}", answer):
        text = f"{label} {carried} {answer}"
    for clause in clauses_of(INSTALL.sub(" ", text)):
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

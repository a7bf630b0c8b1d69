"""Versions that a program printed or a form asked for."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from repro_matrix.issue.text.echoes import find_echoes, printed_versions
from repro_matrix.issue.text.health import health_of, says_it_works
from repro_matrix.issue.text.mentions import VERSION, Mention, Weight, quoted, version_of
from repro_matrix.issue.text.names import WELL_KNOWN, kin, of_word, word_set
from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.version_lines import Statement, find_statements

NAME = r"(?P<name>[A-Za-z][\w.-]{0,80})"
V = rf"v?(?P<version>{VERSION})"
WHOLE_LINES = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{NAME}(?:\[[\w,-]*\])? ?===? ?{V}(?: *[;#\\].*)?",  # pip freeze
        rf"{NAME}={V}=\S+",  # conda's export
        rf"{NAME} +{V}(?:  .*| \S*_\S*(?: +\S+)?| /\S+)",  # conda list, poetry show
        rf"{NAME}(?:  +|\t+| *\| *){V}",  # pip list, a table
        rf"{NAME} \({V}\)",  # an old pip list
        rf"(?:Installing|Updating|Downgrading) {NAME} \((?:\S+ -> )?{V}\).*",  # poetry
        rf"Requirement already satisfied: {NAME}.* \({V}\)",
    )
)
IN_PATHS = (
    re.compile(rf"[/\\]{NAME}-{V}(?:-py\d[\w.-]{{0,60}})?\.(?:egg|dist-info)\b", re.ASCII),
    re.compile(rf"/project/{NAME}/{V}(?:/|\s|$)", re.ASCII),
)
PYTHON_PATH = re.compile(
    r"[/\\.](?:python@?|Python\.framework/Versions/)([23])\.(\d\d?)\b|[/\\]Python([23])(\d\d?)(?:-\d\d)?[/\\]"
    r"|requires-python = .==(3)\.(\d\d?)\b|\bcpython-(3)\.?(\d\d?)\b",
    re.IGNORECASE,
)
PYTHON_ITSELF = re.compile(
    r"version_info\(major=(\d), minor=(\d+), micro=(\d+)"
    r"|\b([23])\.(\d+)\.(\d+)\+? (?:\((?:main|default|tags|v3)|\| ?\w)"
)
PYTHON_VERSION = re.compile(r"(?:2\.7|3\.(?:[5-9]|[12]\d))(?!\d)")
BARE_LABEL = re.compile(
    r"(?i)(?:(?:installed|package|library|your|what|which) )?versions?(?! of )(?: [a-z ]{0,40})?[?:]?"
)
DECORATION = re.compile(r"^(?:[\s*•+#>|-]|\[(?:pip3?|conda)\])+|[*`]")
GIT_DESCRIPTION = re.compile(r"v[\d.]+(?:-rc\d)?-\d+-g[0-9a-f]+|\bunknown\b")
LABEL_FILLER = word_set("""
    version versions your my the in use used of installed current library package and information info
    system runtime what which are you using running do have
""")
MAX_WIDTH = 400
MAX_INSTALLED = 50_000
"""Characters in the one line where pip lists all that it installed."""


def _label_names(label: str, known: Collection[str]) -> list[str | None] | None:
    """The packages that a form's label asks about, in order. None if it is about something else."""
    label = re.sub(r"\([^)]*\)|_version\b|\.__version__|版本号?|[\"'?:]", " ", label)
    words = [word for word in re.split(r"[\s/,&]+", label) if word and word.lower() not in LABEL_FILLER]
    names = [of_word(word) for word in words]
    all_known = all(kin(name or "") in WELL_KNOWN or kin(name or "") in known for name in names)
    return names if len(names) == 1 or (names and all_known) else None


def _answer(label: str, value: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    names = _label_names(label, known)
    value = GIT_DESCRIPTION.sub("", value).strip(" '\"(,")
    if not names or not re.match(rf"(?:[A-Za-z][\w-]*[ =]+)?v?{VERSION}", value) or says_it_works(value):
        return
    own = re.match(r"([A-Za-z][\w-]*)[ =]+", value)
    if own and (name := of_word(own[1])):
        if len(names) > 1 or kin(name) != kin(names[0] or ""):
            return  # the answer names its packages itself, so it reads as prose
        names = [name]
    versions = printed_versions(value) if len(names) > 1 else re.findall(VERSION, value)
    pythons = [version for version in versions if PYTHON_VERSION.match(version)]
    if len(names) > 1 and "python" in names and len(pythons) == 1:
        # People do not keep to the label's order, but Python's version is easy to tell.
        yield "python", pythons[0]
        names.remove("python")
        versions.remove(pythons[0])
    elif len(names) == 1 and names != ["python"] and "(" not in value:
        names *= len(versions)
    yield from ((name, version) for name, version in zip(names, versions, strict=False) if name)


def _on_line(text: str, following: Sequence[str], known: Collection[str]) -> Iterator[tuple[str, str, bool]]:
    """Each name and version, and whether that version is whole."""
    for pattern in WHOLE_LINES:
        if found := pattern.fullmatch(text.rstrip(" |")):
            yield from ((name, found["version"], True) for name in [of_word(found["name"])] if name)
            return
    if text.startswith("Successfully installed "):
        pairs = (word.rpartition("-") for word in text.split()[2:])
        yield from ((name, version, True) for word, _, version in pairs if (name := of_word(word)))
        return
    label, value = [*re.split(r"[:：]", text, maxsplit=1), ""][:2]
    if label == "Name" and following and following[0].startswith("Version: "):
        label, value = value, following[0].removeprefix("Version: ")
    elif value.strip() == "{" and (
        inner := re.search(r'"version": "(.*?)"', " ".join(following).split("}")[0])
    ):
        label, value = "python" if "CPython" in following[0] else f"{label} version", inner[1]
    elif not value.strip() and (
        re.search("(?i)version|版本", label) or kin(of_word(label) or "") in WELL_KNOWN
    ):
        value = " ".join(following[: len(_label_names(label, known) or ())])
    for name, version in _answer(label, value, known):
        could_be_a_setting = re.fullmatch(r"\d\.\d+", version) and "version" not in label.lower()
        if not could_be_a_setting or kin(name) in WELL_KNOWN or kin(name) in known:
            yield name, version, False


def _python(text: str) -> Iterator[tuple[str, Weight, str, bool]]:
    if found := PYTHON_ITSELF.search(text):
        yield ".".join(filter(None, found.groups())), Weight.LISTED, quoted(text), True
    if found := PYTHON_PATH.search(text):
        yield "{}.{}.*".format(*filter(None, found.groups())), Weight.PROSE, "a path in the report", False


def _in_statement(statement: Statement) -> Iterator[tuple[str, str, bool]]:
    for pair in statement.pairs:
        if name := of_word(pair.word):
            yield name, pair.version, pair.sign in ("==", "===")


def _echoed(lines: Sequence[Line], aliases: Mapping[str, str]) -> dict[int, list[tuple[str, str, bool]]]:
    """By the position of the answer's first line. Its other lines have an empty entry."""
    found: dict[int, list[tuple[str, str, bool]]] = {}
    for echo in find_echoes(lines, aliases):
        first, *rest = echo.answering or echo.asking
        found[first] = [(name, text, True) for name, text in zip(echo.names, echo.versions, strict=False)]
        found |= {at: [] for at in rest}
    return found


def _under_a_bare_label(text: str, above: str) -> Iterator[Mention]:
    """A number alone under a label such as "Version", which names no package."""
    found = re.fullmatch(V, text)
    if found and BARE_LABEL.fullmatch(above) and (version := version_of(found["version"])):
        yield Mention("", version, Weight.UNNAMED, quoted(f"{above} {text}"))


def _introduces_a_healthy_list(text: str) -> bool:
    """As "Works:" does. A whole sentence, such as "It worked with 1.2", is not about what follows."""
    is_label = text.endswith((":", "：")) or (len(text.split()) <= 4 and not re.search(r"\d|\.$", text))
    return is_label and len(text) < 60 and says_it_works(text)


def find_listed(
    lines: Sequence[Line], code: set[int], known: Collection[str], aliases: Mapping[str, str]
) -> Iterator[tuple[int, Mention]]:
    """Each with its position. A list is healthy if the line that introduces it says so."""
    filled = [(at, DECORATION.sub("", line.text[:MAX_WIDTH]).strip()) for at, line in enumerate(lines)]
    filled = [(at, text) for at, text in filled if text]
    statements, echoed = find_statements(lines), _echoed(lines, aliases)
    works = False
    for index, (at, text) in enumerate(filled):
        if text.startswith("Successfully installed "):
            text = lines[at].text[:MAX_INSTALLED].strip()
        following = [text for _, text in filled[index + 1 : index + 4]]
        listed = echoed.get(at, []) if at in echoed or at in code else list(_on_line(text, following, known))
        remarked = None
        if statement := statements.get(at):
            remarked = None if re.search(r"\d\.\d", statement.remark) else health_of(statement.remark)
            if len(statement.pairs) > 1 or not listed:
                listed = list(_in_statement(statement))
        for name, version, whole in listed:
            if parsed := version_of(version, whole=whole):
                said = text if version in text else f"{text[:40]} {version}"
                weight = Weight.LISTED if name else Weight.UNNAMED
                yield at, Mention(name, parsed, weight, quoted(said), works if remarked is None else remarked)
        if index and at not in echoed:
            yield from ((at, mention) for mention in _under_a_bare_label(text, filled[index - 1][1]))
        for pattern in IN_PATHS:
            for found in pattern.finditer(text):
                package, parsed = of_word(found["name"]), version_of(found["version"], whole=True)
                if package and parsed:
                    yield at, Mention(package, parsed, Weight.LISTED, quoted(found[0]))
        for version, weight, evidence, stated in _python(text):
            yield at, Mention("python", version, weight, evidence, stated=stated)
        is_in_list = listed or at in echoed or at in statements or lines[at].fence
        if not is_in_list and not re.match(r"Package +Version|<|INSTALLED|.*__version__", text):
            works = _introduces_a_healthy_list(text)

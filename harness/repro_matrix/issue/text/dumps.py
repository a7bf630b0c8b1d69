"""Versions that a program printed or a form asked for."""

import re
from collections.abc import Collection, Iterator, Sequence

from repro_matrix.issue.text.mentions import VERSION, Mention, Weight, quoted, says_it_works, version_of
from repro_matrix.issue.text.names import WELL_KNOWN, kin, of_word, word_set
from repro_matrix.issue.text.report import Line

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
DECORATION = re.compile(r"^(?:[\s*•+#>|-]|\[(?:pip3?|conda)\])+|[*`]")
GIT_DESCRIPTION = re.compile(r"v[\d.]+(?:-rc\d)?-\d+-g[0-9a-f]+|\bunknown\b")
LABEL_FILLER = word_set("""
    version versions your my the in use used of installed current library package and information info
    system runtime
""")
MAX_WIDTH = 400
MAX_INSTALLED = 50_000
"""Characters in the one line where pip lists all that it installed."""


def _label_names(label: str) -> list[str | None] | None:
    """The packages that a form's label asks about, in order. None if it is about something else."""
    label = re.sub(r"\([^)]*\)|_version\b|\.__version__|版本号?|[\"'?:]", " ", label)
    words = [word for word in re.split(r"[\s/,&]+", label) if word and word.lower() not in LABEL_FILLER]
    names = [of_word(word) for word in words]
    return (
        names if len(names) == 1 or (names and all(kin(name or "") in WELL_KNOWN for name in names)) else None
    )


def _answer(label: str, value: str) -> Iterator[tuple[str, str]]:
    names = _label_names(label)
    value = GIT_DESCRIPTION.sub("", value).strip(" '\"(,")
    if not names or not re.match(rf"(?:[A-Za-z][\w-]*[ =]+)?v?{VERSION}", value) or says_it_works(value):
        return
    own = re.match(r"([A-Za-z][\w-]*)[ =]+", value)
    if own and (name := of_word(own[1])):
        if len(names) > 1 or kin(name) != kin(names[0] or ""):
            return  # the answer names its packages itself, so it reads as prose
        names = [name]
    versions = re.findall(VERSION, PYTHON_ITSELF.split(value)[0] if len(names) > 1 else value)
    if len(names) > 1 and PYTHON_ITSELF.search(value):
        names = [name for name in names if name != "python"]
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
    elif asked := re.search(r"(\w+)\.__version__\)?$", text):
        label, value = asked[1], re.sub(r"^Out\[\d+\]: ", "", " ".join(following[:1]))
    elif not value.strip() and re.search("version|版本", label, re.IGNORECASE):
        value = " ".join(following[: len(_label_names(label) or ())])
    for name, version in _answer(label, value):
        could_be_a_setting = re.fullmatch(r"\d\.\d+", version) and "version" not in label.lower()
        if not could_be_a_setting or kin(name) in WELL_KNOWN or kin(name) in known:
            yield name, version, False


def _python(text: str) -> Iterator[tuple[str, Weight, str, bool]]:
    if found := PYTHON_ITSELF.search(text):
        yield ".".join(filter(None, found.groups())), Weight.LISTED, quoted(text), True
    if found := PYTHON_PATH.search(text):
        yield "{}.{}.*".format(*filter(None, found.groups())), Weight.PROSE, "a path in the report", False


def find_listed(
    lines: Sequence[Line], code: set[int], known: Collection[str]
) -> Iterator[tuple[int, Mention]]:
    """Each with its position. A list is healthy if the line that introduces it says so."""
    filled = [(at, DECORATION.sub("", line.text[:MAX_WIDTH]).strip()) for at, line in enumerate(lines)]
    filled = [(at, text) for at, text in filled if text]
    works = False
    for index, (at, text) in enumerate(filled):
        if text.startswith("Successfully installed "):
            text = lines[at].text[:MAX_INSTALLED].strip()
        following = [text for _, text in filled[index + 1 : index + 4]]
        listed = list(_on_line(text, following, known)) if at not in code or "__version__" in text else []
        for name, version, whole in listed:
            if parsed := version_of(version, whole=whole):
                said = text if version in text else f"{text[:40]} {version}"
                yield at, Mention(name, parsed, Weight.LISTED, quoted(said), works)
        for pattern in IN_PATHS:
            for found in pattern.finditer(text):
                package, parsed = of_word(found["name"]), version_of(found["version"], whole=True)
                if package and parsed:
                    yield at, Mention(package, parsed, Weight.LISTED, quoted(found[0]))
        for version, weight, evidence, stated in _python(text):
            yield at, Mention("python", version, weight, evidence, stated=stated)
        if not listed and not lines[at].fence and not re.match(r"Package +Version|<|INSTALLED", text):
            works = says_it_works(text) and len(text) < 60

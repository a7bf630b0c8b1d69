"""Why a run that passes may not speak for the reporter's environment. Each reason is put as a question."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from repro_matrix.issue.text import names
from repro_matrix.issue.text.choices import Choice, Chooser, deciding
from repro_matrix.issue.text.guess import ANY
from repro_matrix.issue.text.mentions import Mention, Weight, is_newer, overlap
from repro_matrix.issue.text.report import Report

MAX_MENTIONS = 100
MAX_TRIED = 3
"""Both are for one package."""
_SYSTEMS = (
    r"(Windows|mac ?OS|OS ?X|Mac|Apple Silicon|M[1-4]|ARM(?:64)?|aarch64|s390x|ppc64\w*|32.bit|i686|PyPy)\b"
)
SYSTEM_IN_TITLE = re.compile(
    rf"(?i)(?:\bon (?:an? )?|[\[(]|\bOS: ?|\b(?=aarch64|arm64|macos|s390x|ppc64)){_SYSTEMS}"
)
ONLY_ON_SYSTEM = re.compile(rf"(?i)(?<!not )\b(?:only (?:\w{{1,20}} ){{0,3}}on|specific to) {_SYSTEMS}")
DEVELOPMENT_BUILD = re.compile(r"\.dev\d|\+(?:\d+\.)?g(?:it)?[0-9a-f]{6}")
UNRELEASED = re.compile(
    r"(?i)\b(?:(?:on|from|with|using|current|latest) (?:the )?`?(?:main|master|nightly)\b|built from source)"
)


def _shown(mention: Mention) -> str:
    return mention.version.removesuffix(".*")


def _doubt_about(name: str, mentions: Sequence[Mention], choice: Choice | None, chooser: Chooser) -> str:
    """Empty where the version is clear, and where nothing at all is said of it."""
    specific = [mention for mention in mentions if mention.version != ANY][:MAX_MENTIONS]
    said = deciding(specific)
    if all(mention.works for mention in said):
        healthy = [m for m in specific if m.works and chooser.matching(name, m)]
        return f"The report says only that {name} {_shown(healthy[0])} works." if healthy else ""
    first = said[0]
    if choice is None:
        return ""
    if choice.fact.source != "stated":
        unplaced = choice.fact.source == "assumed"
        return (
            f"{_shown(first)} was taken for a version of {name}, which has no such release."
            if unplaced
            else ""
        )
    if DEVELOPMENT_BUILD.search(first.version):
        return f"{name} {first.version} is a development build, and only releases were tried."
    if first.weight is Weight.BY_OTHERS:
        return f"Only another commenter gives a version of {name}."
    if first.rivals:
        return f"{_shown(first)} was taken for the version of {name}, but may be that of {first.rivals[0]}."
    healthy_versions = {mention.version for mention in specific if mention.works}
    tried = choice.versions[:MAX_TRIED]
    for mention in specific:
        is_open = mention.version not in healthy_versions and mention.weight is not Weight.BY_OTHERS
        # An older version beside the stated one is most often the one that once worked.
        matters = mention in said or is_newer(mention.version, first.version)
        untried = not any(overlap(version, mention.version) for version in tried)
        if is_open and matters and untried and chooser.matching(name, mention):
            return f"The report gives both {_shown(first)} and {_shown(mention)} for {name}."
    return ""


def _about_the_machine(report: Report, any_stated: bool) -> Iterator[str]:
    text = "\n".join(line.text for line in report.lines if line.by_reporter and not line.fence)
    if system := SYSTEM_IN_TITLE.search(report.title) or ONLY_ON_SYSTEM.search(text):
        yield f"The report ties the failure to {system[1]}, which was not tried. Does it fail on Linux too?"
    if not any_stated and UNRELEASED.search(text):
        yield "The report seems to be about unreleased code. Which commit or release do you run?"


def find_doubts(
    report: Report,
    said: Mapping[str, Sequence[Mention]],
    choices: Mapping[str, Choice],
    central: Collection[str],
    chooser: Chooser,
) -> Iterator[str]:
    """`said` and `choices` are by family. `central` are the families that are needed or in the traceback."""
    for family, mentions in said.items():
        in_a_sentence = any(mention.weight is Weight.PROSE for mention in mentions)
        if family in central or (in_a_sentence and (family in choices or family in names.WELL_KNOWN)):
            choice = choices.get(family)
            name = choice.fact.name if choice else family
            if doubt := _doubt_about(name, mentions, choice, chooser):
                yield f"{doubt} Which version of {name} do you run when it fails?"
    any_stated = any(choices[family].fact.source != "assumed" for family in central if family in choices)
    yield from _about_the_machine(report, any_stated)

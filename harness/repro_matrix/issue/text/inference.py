"""Fills in what a report leaves out, and lists the environments to try."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from repro_matrix.errors import listed
from repro_matrix.frameworks import family_of, frameworks_among
from repro_matrix.issue.text import names
from repro_matrix.issue.text.choices import Choice, Chooser, deciding
from repro_matrix.issue.text.doubts import MAX_TRIED, find_doubts
from repro_matrix.issue.text.guess import ANY, Fact, Guess, Inference, Source
from repro_matrix.issue.text.mentions import Mention, Weight, quoted
from repro_matrix.issue.text.programs import module_run, program_run
from repro_matrix.issue.text.questions import questions_for
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.unnamed import by_package
from repro_matrix.packages.index import Index
from repro_matrix.packages.interpreter import MINORS, release_date
from repro_matrix.packages.pins import GRACE
from repro_matrix.results.likeness import headline
from repro_matrix.results.run_result import timestamp
from repro_matrix.spec.device import Device
from repro_matrix.spec.request import OLDEST_PYTHON, satisfies
from repro_matrix.system.machine import Platform

PYTHON_LIFETIME = timedelta(days=5 * 365)
MAX_PACKAGES = 600
MAX_EXTRAS = 30
MAX_FILES_SHOWN = 5
LOOKUPS_AT_ONCE = 8


def _python(mentions: Sequence[Mention], date: datetime | None) -> tuple[Fact, int | None, list[str]]:
    """Its fact, the minor version to run on, and others that the report leaves open."""
    plausible = [m for m in mentions if m.name == "python" and m.version.startswith(("2.7", "3."))]
    plausible = [
        m for m in plausible if m.version.split(".")[1].isdigit() and int(m.version.split(".")[1]) < 30
    ]
    if not (said := deciding(plausible)):
        alive = [m for m in MINORS if date and date - PYTHON_LIFETIME < release_date(m) <= date]
        ends = [f"3.{minor}" for minor in alive[:1] + alive[-1:]]
        return Fact("python", "auto", "assumed", "one of the packages' time"), None, ends
    said.sort(key=lambda mention: mention.stated and mention.weight is not Weight.LISTED)
    version = said[0].version.removesuffix(".*")
    fact = Fact("python", version, "stated" if said[0].stated else "inferred", said[0].evidence)
    major, minor = map(int, version.split(".")[:2])
    if (major, minor) < (3, OLDEST_PYTHON):
        evidence = f"{fact.evidence}; this is the oldest that can be run"
        return replace(fact, evidence=evidence, instead=f"3.{OLDEST_PYTHON}"), OLDEST_PYTHON, []
    if version.count(".") == 2:
        fact = replace(fact, evidence=f"{fact.evidence}; the newest 3.{minor} is tried first")
    minors = [int(m.version.split(".")[1]) for m in said if m.version.startswith("3.")]
    others = [f"3.{other}" for other in dict.fromkeys(minors) if other != minor and other >= OLDEST_PYTHON]
    return fact, minor, others + [version] * (version.count(".") == 2)


def _build(name: str, mentions: Sequence[Mention], device: Device, index: Index) -> str:
    """The distribution to install for an import: the one that the report names, or the device needs."""
    said = deciding(mentions) or mentions
    build = said[0].name if said else name
    if "nightly" in build or "macos" in build or not index.releases(build):
        build = family_of(build)
    version = said[0].version.removesuffix(".*") if said else "0"
    for framework in frameworks_among([build]):
        if device.kind == "cuda" and framework.cuda_build and build == framework.name:
            cuda, lacking = framework.cuda_build
            return cuda if not lacking or (said and satisfies(version, lacking)) else build
    return build


@dataclass(frozen=True)
class _Packages:
    choices: Mapping[str, Choice]
    """By package."""
    needed: Sequence[str]
    """The packages to install."""
    lacking: Sequence[str]
    """The imports that no index has."""
    doubts: Sequence[str]


def _roots(reading: Reading, used: Sequence[str], said: Collection[str], in_repository: bool) -> list[str]:
    """What is installed for its own sake. Any other package comes only if these require it."""
    installed = [m.name for m in reading.mentions if m.weight is Weight.COMMAND and m.name != "python"]
    roots = [*used, *installed[:MAX_EXTRAS]]
    if in_repository or (reading.command and not reading.script):
        roots += reading.frames
    elif not reading.script:
        roots = [*reading.frames, *(name for name in said if name in names.WELL_KNOWN)]
    return roots + [names.COMPANIONS[name] for name in roots if name in names.COMPANIONS]


def _packages(reading: Reading, chooser: Chooser, provided: Collection[str]) -> _Packages:
    """`provided` are the families that repositories supply."""
    run = [module_run(reading), program_run(reading, provided, chooser)]
    used = list(dict.fromkeys([*reading.imported, *filter(None, run)]))
    said = by_package(reading.mentions, list(reading.frames), used, chooser)
    said = {family: mentions for family, mentions in said.items() if family not in provided}
    roots = _roots(reading, used, said, bool(provided))
    wanted = {names.kin(name): name for name in roots if names.kin(name) not in provided}
    frames = {names.kin(name): group for name, group in reading.frames.items()}
    families = [family for family in dict.fromkeys([*wanted, *frames, *said]) if family not in provided]
    families = families[:MAX_PACKAGES]

    def choose(family: str) -> Choice | None:
        mentions = said.get(family, [])
        name = _build(wanted.get(family, family), mentions, reading.hint.device, chooser.index)
        return chooser.choose(name, mentions, frames.get(family, ()), family in wanted)

    with ThreadPoolExecutor(LOOKUPS_AT_ONCE) as pool:
        found = {f: choice for f, choice in zip(families, pool.map(choose, families), strict=True) if choice}
    available = {family for family, choice in found.items() if choice.versions}
    return _Packages(
        {choice.fact.name: choice for choice in found.values()},
        [found[family].fact.name for family in wanted if family in available],
        [name for name in used if names.kin(name) not in {*available, *provided}],
        list(find_doubts(reading.report, said, found, {*wanted, *frames}, chooser)),
    )


def _first_guess(choices: Mapping[str, Choice], needed: Sequence[str], start: Guess) -> Guess:
    versions = {name: choice.versions[0] for name, choice in choices.items() if choice.versions}
    for principal, companion in names.COMPANIONS.items():
        if versions.get(companion) == ANY and versions.get(principal, ANY)[0].isdigit():
            versions[companion] = f"<={versions[principal]}"
    return replace(
        start,
        needed={name: versions[name] for name in needed},
        held={name: version for name, version in versions.items() if name not in needed},
        firm=frozenset(name for name, choice in choices.items() if choice.firm),
    )


def _alternatives(
    first: Guess, choices: Mapping[str, Choice], reading: Reading, pythons: Sequence[str]
) -> Iterator[Guess]:
    """None of them goes against a version that the report states."""
    in_sentences = {m.name for m in reading.mentions if m.weight is Weight.PROSE}
    for name, choice in choices.items():
        if name in first.needed or name in reading.frames or name in in_sentences or choice.firm:
            for version in choice.versions[1:MAX_TRIED]:
                yield replace(first.with_version(name, version), why=f"with {name} {version}")
    if first.as_of:
        yield replace(first, as_of=None, why="with the rest as it was when the pins were released")
    else:
        yield replace(first, as_of="now", why="with the rest as it is today")
    optional = [name for name in first.held if name in in_sentences or name in names.WELL_KNOWN]
    optional = optional if len(first.held) > MAX_EXTRAS else list(first.held)
    extras = {name: first.held[name] for name in optional[:MAX_EXTRAS] if not frameworks_among([name])}
    yield replace(first, needed={**first.needed, **extras}, why="with the other packages that it lists")
    yield from (replace(first, python=python, why=f"on Python {python}") for python in pythons)


def _other_facts(reading: Reading, date: Fact) -> Iterator[Fact]:
    hint, script = reading.hint, reading.script
    if hint.evidence:
        yield Fact("device", hint.device.name, "inferred", hint.evidence)
    else:
        yield Fact("device", hint.device.name, "assumed", "nothing says that a GPU was used")
    yield date
    if script:
        lines = len(script.code.splitlines())
        added = f"; added: {', '.join(script.added)}" if script.added else ""
        added += f"; left out, as it does not parse: {quoted(script.cut_at)}" if script.cut_at else ""
        source: Source = "inferred" if added else "stated"
        yield Fact("script", f"{lines} line{'s' * (lines != 1)}", source, script.evidence + added)
    if reading.files:
        yield Fact("files", listed(reading.files, MAX_FILES_SHOWN), "stated", "in the report, or beside it")
    for symptom in reading.symptoms:
        failure = symptom.failure
        text = (
            "a hang"
            if failure.kind == "timeout"
            else str(replace(failure, message=headline(failure.message)))
        )
        yield Fact("failure", text[:300], "stated" if symptom.stated else "inferred", symptom.evidence)


def _needs_a_later_release(packages: _Packages, date: datetime, index: Index) -> bool:
    """Whether a release from after the report stands in for the reporter's. It needs the rest of its time."""
    for name in packages.needed:
        instead = packages.choices[name].fact.instead
        dates = [release.date for release in index.releases(name) if str(release.version) == instead]
        if any(released and released > date + GRACE for released in dates):
            return True
    return False


def infer(
    reading: Reading,
    given_date: datetime | None,
    index: Index,
    platform: Platform,
    provided: Collection[str] = (),
) -> Inference:
    """`provided` are the packages and modules that repositories supply. No index is asked for those."""
    provided = {names.kin(known) for name in provided for known in (names.of_module(name), name) if known}
    own = [module for module in reading.own_modules if names.of_module(module) not in provided]
    reading = replace(reading, own_modules=own)
    date = given_date or reading.report.date
    if date:
        dated = Fact("date", f"{date:%Y-%m-%d}", "stated", "--date" if given_date else "the report's own")
    else:
        dated = Fact("date", "unknown", "assumed", "the day after the newest pin; --date gives a better one")
    python, minor, pythons = _python(reading.mentions, date)
    packages = _packages(reading, Chooser(index, platform, minor, date), provided)
    choices = packages.choices
    doubts = list(packages.doubts)
    if python.value.startswith("2."):
        doubts.append("Python 2 cannot be run here. Does it fail for you on Python 3 too?")
    if misfit := next((name for name, choice in choices.items() if choice.other_python), None):
        evidence = f"{python.evidence}; {misfit} has no wheel for it"
        python, minor, pythons = replace(python, evidence=evidence, instead="auto"), None, []
    device = reading.hint.device
    as_of = timestamp(date) if date and not _needs_a_later_release(packages, date, index) else None
    start = Guess(f"3.{minor}" if minor else None, {}, {}, frozenset(), as_of, device)
    first = _first_guess(choices, packages.needed, start)
    firsts = [first]
    if device.kind != "cpu" and not reading.hint.matters:
        # A CPU gives real numbers, and most bugs on a machine with a GPU need none.
        firsts = [replace(first, device=Device("cpu", "cpu")), replace(first, why="on the reporter's device")]
    facts = [python, *(choice.fact for choice in choices.values()), *_other_facts(reading, dated)]
    return Inference(
        facts,
        None if python.value == "auto" else python.value,
        {name: choice.reporters for name, choice in choices.items()},
        [*firsts, *_alternatives(firsts[0], choices, reading, pythons)],
        list(questions_for(reading, packages.lacking)),
        doubts,
    )

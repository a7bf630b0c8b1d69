"""`repro export`: a failure in a form that someone else can run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.backends.job import Assignment
from repro_matrix.errors import BrokenError, ConfigError, shortened
from repro_matrix.execution.run import Run, RunPlan, run_cells
from repro_matrix.exports.bundle.archive import (
    add_image,
    installed_folder,
    is_bundle,
    open_bundle,
    write_bundle,
)
from repro_matrix.exports.bundle.manifest import Manifest, SavedFiles, SavedImage
from repro_matrix.exports.bundle.projects import Carried, executables
from repro_matrix.exports.bundle.record import by_environment, record
from repro_matrix.exports.checks import checks_of
from repro_matrix.exports.dockerfile import Standalone, is_dockerfile, standalone
from repro_matrix.exports.handover import BESIDE, SUFFIX, Handover
from repro_matrix.exports.json_schema import is_schema, schema_path
from repro_matrix.exports.target import drafted
from repro_matrix.packages.locked_sources import locked_archive
from repro_matrix.packages.project import installed_projects
from repro_matrix.results.verdict import Verdict
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.selection import Filters
from repro_matrix.spec.selector import Facts
from repro_matrix.system.files import files_below, write_whole
from repro_matrix.workflows.options import Options, open_matrix
from repro_matrix.workflows.try_ import open_adhoc, raise_if_mistaken

MAX_CHOICES = 20


@dataclass(frozen=True)
class Subject:
    """A script or case in the environment that flags describe; or, with no target, the matrix."""

    target: Path | None
    adhoc: Adhoc
    filters: Filters


@dataclass(frozen=True)
class Exported:
    run: Run
    path: Path | None = None
    manifest: Manifest | None = None
    left_out: Sequence[str] = ()
    """The cells in which no check passed or failed."""

    @property
    def exit_status(self) -> int:
        """A failing check is what a bundle is for. A broken one leaves a hole in it."""
        if self.run.error:
            return self.run.error.exit_status
        broken = any(result.verdict is Verdict.BROKEN for result in self.run.report.results)
        return 3 if broken or not self.path else 0


@contextmanager
def open_subject(subject: Subject, options: Options) -> Iterator[tuple[Session, RunPlan]]:
    adhoc, filters, target = subject.adhoc, subject.filters, subject.target
    if target and filters.profiles:
        raise ConfigError("--profile is for the matrix's own cases. With a script, use --environment.")
    if target and (target / "matrix.yaml").is_file() and not adhoc.flags:
        raise ConfigError(f"{target}: holds a matrix, which this would ignore. Put -f before it.")
    if not target and (flags := replace(adhoc, file=Adhoc().file).flags):
        raise ConfigError(
            f"{flags[0]} needs a SCRIPT_OR_CASE. Name one, or choose from the matrix with --cell."
        )
    opening = (
        open_adhoc(target, adhoc, filters, options) if target else open_matrix(adhoc.file, filters, options)
    )
    with opening as (session, plan):
        session.require_installs("export a lock")
        yield session, plan


def _default_name(cases: Sequence[Case]) -> Path:
    name = cases[0].id.removesuffix(".py") if len(cases) == 1 else "cases"
    return Path((re.sub(r"[^\w.-]+", "-", name).strip("-.") or "case") + SUFFIX)


def export_bundle(subject: Subject, output: Path | None, offline: bool, options: Options) -> Exported:
    options = replace(options, as_images=offline)
    with open_subject(subject, options) as (session, work), options.store.scratch() as scratch:
        if offline and not session.backend.images:
            raise ConfigError("--offline saves images, and only Docker has them. Use --runtime docker.")
        path = output or _default_name(work.cases)
        with drafted(path, is_bundle) as draft:
            work = Handover(session, scratch, path).plan(work)
            run = run_cells(session, work, options)
            raise_if_mistaken(run)
            groups = by_environment(run)
            if run.error or not groups:
                return Exported(run)
            kept = [result for cells in groups for cell in cells for result in cell.results]
            cases = [case for case in work.cases if any(result.case == case.id for result in kept)]
            carried = Carried()
            manifest = record(session, groups, cases, work.checks, carried)
            files = carried.files
            if offline:
                # A bundle has one image an environment. A real GPU's lacks nothing, so it suits any cell.
                fullest = [min(cells, key=lambda cell: len(cell.results[0].left_out)) for cells in groups]
                tagged = [(cell.observed.cell.environment, str(cell.results[0].image)) for cell in fullest]
                _write_offline(session, draft, manifest, cases, files, tagged)
            else:
                write_bundle(draft, manifest, cases, files)
            with open_bundle(draft) as written:  # one that no replay would take is better refused now
                manifest = written.manifest
    cells = {result.cell for result in kept}
    left_out = dict.fromkeys(result.cell for result in run.report.results if result.cell not in cells)
    return Exported(run, path, manifest, list(left_out))


def _write_offline(
    session: Session,
    draft: Path,
    manifest: Manifest,
    cases: Sequence[Case],
    files: dict[str, Path],
    tagged: Sequence[tuple[Environment, str]],
) -> None:
    """`tagged` has each environment, with the name of its image."""
    images, emulator = session.backend.images, _emulator_for(session, manifest)
    assert images
    environments = []
    for number, (saved, (environment, tag)) in enumerate(zip(manifest.environments, tagged, strict=True)):
        contents = images.contents(tag)
        env = {name: value for name, value in contents.env.items() if name.isascii() and name.isidentifier()}
        project = None
        if environment.project:
            prefix = installed_projects(environment, saved.lock, session.backend)
            names = [path.relative_to(prefix).as_posix() for path in files_below(prefix)]
            project = SavedFiles(files=names, executable=executables(prefix, names))
            files = files | {f"{installed_folder(number)}/{name}": prefix / name for name in names}
        image = SavedImage(layers=[*contents.layers], env=env, project=project)
        environments.append(saved.model_copy(update={"image": image}))
    libraries = sorted(emulator.iterdir()) if emulator else []
    update = {"environments": environments, "emulator": [path.name for path in libraries]}
    files = files | {f"emulator/{path.name}": path for path in libraries}
    write_bundle(draft, manifest.model_copy(update=update), cases, files)
    for tag in dict.fromkeys(tag for _, tag in tagged):
        with session.monitor.step(f"save {tag}"):
            add_image(draft, images, tag)


def _emulator_for(session: Session, manifest: Manifest) -> Path | None:
    """A real GPU's cell gets it too, since whoever replays it may have none."""
    devices = [cell.device for environment in manifest.environments for cell in environment.cells]
    if session.platform != "linux-x86_64" or not any(d.kind == "cuda" and d.count for d in devices):
        return None
    try:
        return session.emulator()
    except BrokenError as error:
        session.monitor.note(f"The bundle has no GPU emulator, so offline it needs a real GPU: {error}")
        return None


def export_dockerfile(subject: Subject, output: Path | None, options: Options) -> Standalone:
    with open_subject(subject, options) as (session, work), options.store.scratch() as scratch:
        handover = Handover(session, scratch, output)
        if output is None:
            return _standalone(session, work, handover, None)
        with drafted(output, is_dockerfile) as draft:
            beside = re.sub(r"[^\w.-]+", "-", output.name, flags=re.ASCII).lstrip("-") + BESIDE
            made = _standalone(session, work, handover, beside)
            if made.archive:
                write_whole(output.with_name(beside), made.archive)
            draft.write_bytes(made.text.encode())
        return made


def assigned(work: RunPlan, facts: Facts) -> list[Assignment]:
    cases = [case for case in work.cases if case.applies(facts) is not False]
    return [a for case in cases if any(checks_of(a := Assignment(case, work.checks, case.omitted(facts))))]


def _standalone(session: Session, work: RunPlan, handover: Handover, beside: str | None) -> Standalone:
    nothing = ConfigError("no check's `needs` match the chosen cells. See `repro plan`.")
    cells = [cell for cell in work.selection.cells if assigned(work, session.facts(cell))]
    ids = list(dict.fromkeys(cell.environment.id for cell in cells))
    if not ids:
        raise nothing
    if len(ids) > 1:
        choices = "".join(shortened(ids, MAX_CHOICES, "\n  "))
        raise ConfigError(f"a Dockerfile holds one environment. Choose one with --cell:{choices}")
    lock = session.lock(cells[0].environment)
    whole = session.checked_out(cells[0].environment)
    archives = {name: locked_archive(name, whole, lock, session.backend) for name in lock.addressed}
    work = handover.plan(replace(work, selection=replace(work.selection, cells=cells)))
    for cell in sorted(work.selection.cells, key=lambda cell: cell.device.emulated):
        facts = replace(session.facts(cell), python=lock.python, packages=lock.versions(cell.environment))
        chosen = assigned(work, replace(facts, partial=False))
        if chosen and work.selection.admits(cell, lock.python, lock.versions(cell.environment)):
            return standalone(cell, lock, session.platform, chosen, archives, beside)
    raise nothing


def export_schema(kind: str, output: Path | None) -> str:
    text = schema_path(kind).read_text(encoding="utf-8")
    if output:
        with drafted(output, is_schema) as draft:
            draft.write_text(text, encoding="utf-8")
    return text

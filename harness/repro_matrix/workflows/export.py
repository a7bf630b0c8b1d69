"""`repro export`: a failure in a form that someone else can run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.backends.job import Assignment
from repro_matrix.errors import BrokenError, ConfigError, listed, shortened
from repro_matrix.execution.run import Run, RunPlan, run_cells
from repro_matrix.exports.bundle.archive import add_image, is_bundle, open_bundle, write_bundle
from repro_matrix.exports.bundle.manifest import Manifest, SavedImage
from repro_matrix.exports.bundle.record import by_environment, record
from repro_matrix.exports.checks import checks_of
from repro_matrix.exports.dockerfile import Standalone, is_dockerfile, standalone
from repro_matrix.exports.json_schema import is_schema, schema_path
from repro_matrix.exports.target import drafted
from repro_matrix.monitor import Monitor
from repro_matrix.results.verdict import Verdict
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.selection import Filters
from repro_matrix.spec.selector import Facts
from repro_matrix.workflows.options import Options, open_matrix
from repro_matrix.workflows.try_ import open_adhoc, raise_if_mistaken

SUFFIX = ".repro.zip"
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


def _refuse_projects(work: RunPlan) -> None:
    """Neither a bundle nor a Dockerfile carries a checkout, and without it the checks would be others."""
    for cell in work.selection.cells:
        if project := cell.environment.project or next(iter(cell.environment.repositories), None):
            raise ConfigError(
                f"{project.place}: an export cannot carry a project. Choose another environment with --cell; "
                "or name a script, and a release of the project with --with; or use `repro export tox`."
            )


def _default_name(cases: Sequence[Case]) -> Path:
    name = cases[0].id.removesuffix(".py") if len(cases) == 1 else "cases"
    return Path((re.sub(r"[^\w.-]+", "-", name).strip("-.") or "case") + SUFFIX)


def _to_hand_over(work: RunPlan, output: Path | None, monitor: Monitor) -> RunPlan:
    """Leave out what an export does not carry, before anything runs, so that it records what it holds.

    A hidden folder may hold keys. An earlier export from inside the case would end up in each later one.
    """
    written = output and output.resolve()
    cases = []
    for case in work.cases:
        hidden = {name for name in case.files if re.search(r"(^|/)\.[^/]*/", name)}
        if hidden:
            monitor.note(f"Left out of {case.id}, as they lie in hidden folders: {listed(sorted(hidden), 3)}")
        files = [name for name in case.files if name not in hidden and not name.endswith(SUFFIX)]
        files = [name for name in files if (case.root / name).resolve() != written]
        cases.append(replace(case, files=tuple(files), empty_folders=()))
    return replace(work, cases=cases)


def export_bundle(subject: Subject, output: Path | None, offline: bool, options: Options) -> Exported:
    with open_subject(subject, options) as (session, work):
        _refuse_projects(work)
        if offline and not session.backend.images:
            raise ConfigError("--offline saves images, and only Docker has them. Use --runtime docker.")
        path = output or _default_name(work.cases)
        work = _to_hand_over(work, path, options.monitor)
        with drafted(path, is_bundle) as draft:
            run = run_cells(session, work, options)
            raise_if_mistaken(run)
            groups = by_environment(run)
            if run.error or not groups:
                return Exported(run)
            kept = [result for cells in groups for cell in cells for result in cell.results]
            cases = [case for case in work.cases if any(result.case == case.id for result in kept)]
            manifest = record(session, groups, cases, work.checks)
            if offline:
                # A bundle has one image an environment. A real GPU's lacks nothing, so it suits any cell.
                fullest = [min(cells, key=lambda cell: len(cell.results[0].left_out)) for cells in groups]
                tags = [str(cell.results[0].image) for cell in fullest]
                _write_offline(session, draft, manifest, cases, tags)
            else:
                write_bundle(draft, manifest, cases, None)
            with open_bundle(draft) as written:  # one that no replay would take is better refused now
                manifest = written.manifest
    cells = {result.cell for result in kept}
    left_out = dict.fromkeys(result.cell for result in run.report.results if result.cell not in cells)
    return Exported(run, path, manifest, list(left_out))


def _write_offline(
    session: Session, draft: Path, manifest: Manifest, cases: Sequence[Case], tags: Sequence[str]
) -> None:
    """`tags` names each environment's image."""
    images, emulator = session.backend.images, _emulator_for(session, manifest)
    assert images
    environments = []
    for saved, tag in zip(manifest.environments, tags, strict=True):
        contents = images.contents(tag)
        env = {name: value for name, value in contents.env.items() if name.isascii() and name.isidentifier()}
        environments.append(
            saved.model_copy(update={"image": SavedImage(layers=[*contents.layers], env=env)})
        )
    libraries = sorted(path.name for path in emulator.iterdir()) if emulator else []
    whole = manifest.model_copy(update={"environments": environments, "emulator": libraries})
    write_bundle(draft, whole, cases, emulator)
    for tag in dict.fromkeys(tags):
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
    with open_subject(subject, options) as (session, work):
        _refuse_projects(work)
        work = _to_hand_over(work, output, options.monitor)
        if output is None:
            return _standalone(session, work)
        with drafted(output, is_dockerfile) as draft:
            made = _standalone(session, work)
            draft.write_bytes(made.text.encode())
        return made


def assigned(work: RunPlan, facts: Facts) -> list[Assignment]:
    cases = [case for case in work.cases if case.applies(facts) is not False]
    return [a for case in cases if any(checks_of(a := Assignment(case, work.checks, case.omitted(facts))))]


def _standalone(session: Session, work: RunPlan) -> Standalone:
    nothing = ConfigError("no check's `needs` match the chosen cells. See `repro plan`.")
    cells = [cell for cell in work.selection.cells if assigned(work, session.facts(cell))]
    ids = list(dict.fromkeys(cell.environment.id for cell in cells))
    if not ids:
        raise nothing
    if len(ids) > 1:
        choices = "".join(shortened(ids, MAX_CHOICES, "\n  "))
        raise ConfigError(f"a Dockerfile holds one environment. Choose one with --cell:{choices}")
    lock = session.lock(cells[0].environment)
    for cell in sorted(cells, key=lambda cell: cell.device.emulated):
        facts = replace(session.facts(cell), python=lock.python, packages=lock.versions(cell.environment))
        chosen = assigned(work, replace(facts, partial=False))
        if chosen and work.selection.admits(cell, lock.python, lock.versions(cell.environment)):
            return standalone(cell, lock, session.platform, chosen)
    raise nothing


def export_schema(kind: str, output: Path | None) -> str:
    text = schema_path(kind).read_text(encoding="utf-8")
    if output:
        with drafted(output, is_schema) as draft:
            draft.write_text(text, encoding="utf-8")
    return text

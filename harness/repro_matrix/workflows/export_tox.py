"""`repro export tox`: the matrix's cells as tox environments, from their locks."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from repro_matrix.errors import ConfigError, UnavailableError
from repro_matrix.execution.run import RunPlan
from repro_matrix.exports import tox
from repro_matrix.exports.target import drafted
from repro_matrix.exports.tox_cells import ToxCell, refusal_of, tox_cell
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.selection import Filters
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.export import Subject, assigned, open_subject
from repro_matrix.workflows.options import Options, open_project


def _cell(session: Session, work: RunPlan, cell: Cell, others: list[Path], root: Path) -> ToxCell | None:
    """None if the cell has no business here. One that is refused is not locked, which may be slow."""
    if not assigned(work, session.facts(cell)):
        return None
    if refusal := refusal_of(cell):
        return ToxCell(cell, refusal)
    try:
        lock = session.lock(cell.environment)
    except UnavailableError as reason:
        return ToxCell(cell, str(reason))
    versions = lock.versions(cell.environment)
    facts = replace(session.facts(cell), python=lock.python, packages=versions, partial=False)
    cases = work.selection.admits(cell, lock.python, versions) and assigned(work, facts)
    return tox_cell(cell, lock, facts, cases, others, root) if cases else None


def export_tox(matrix: Path, filters: Filters, path: Path, options: Options) -> Mapping[str, ToxCell]:
    subject = Subject(None, Adhoc(file=matrix), filters)
    whole = open_project(matrix, Filters(), options)
    others = sorted({place.resolve() for place in (*whole.matrix.cases, *(c.folder for c in whole.cases))})
    folder = tox.folder_beside(path)
    with open_subject(subject, options) as (session, work), drafted(path, tox.is_tox) as draft:
        found = in_parallel(
            lambda cell: _cell(session, work, cell, others, path.parent),
            work.selection.cells,
            options.workers,
            options.monitor,
        )
        cells = tox.named([each for each in found if each])
        if all(each.refusal for each in cells.values()):
            reasons = "; ".join(dict.fromkeys(each.refusal for each in cells.values()))
            problem = reasons or "no check's `needs` match them"
            raise ConfigError(f"tox can run none of these cells: {problem}. Use `repro run`.")
        files = draft.with_name("files")
        files.mkdir()
        for name, text in tox.companions(cells).items():
            (files / name).write_text(text, encoding="utf-8")
        draft.write_text(tox.configuration(cells, path), encoding="utf-8")
        if folder.exists():
            shutil.move(folder, draft.with_name("earlier"))
        shutil.move(files, folder)
    return cells

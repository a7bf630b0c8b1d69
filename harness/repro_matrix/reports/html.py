"""A report as one page that makes no request. The news is HTML; scripts draw the results from JSON."""

import base64
import hashlib
import json
from importlib.resources import files

import jinja2
from markupsafe import Markup

from repro_matrix.reports import digest
from repro_matrix.reports.page_data import page_data
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

STYLES = ("theme.css", "news.css", "results.css")
SCRIPTS = ("model.js", "heatmap.js", "detail.js", "controls.js")
GLYPHS = {
    Verdict.PASSED: "✓",
    Verdict.REPRODUCED: "=",
    Verdict.SKIPPED: "\N{EN DASH}",
    Verdict.REGRESSED: "✕",
    Verdict.FIXED: "↑",
    Verdict.CHANGED: "≠",
    Verdict.FLAKY: "~",
    Verdict.INCONCLUSIVE: "?",
    Verdict.BROKEN: "!",
}


def _read(*names: str) -> str:
    folder = files("repro_matrix.reports") / "page"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    """Should some text ever get past the escaping, it still could not run, or fetch anything."""
    style, script = (base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (style, script))
    return f"default-src 'none'; img-src data:; style-src 'sha256-{style}'; script-src 'sha256-{script}'"


def _data(report: RunResult) -> Markup:
    verdicts = [{"name": v, "glyph": GLYPHS[v], "status": v.exit_status} for v in digest.BY_URGENCY]
    text = json.dumps({"verdicts": verdicts, **page_data(report)}, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))  # only a `<` can end a script element, or change its state


def page(report: RunResult) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    style, script = _read(*STYLES), _read(*SCRIPTS)
    text = environment.from_string(_read("page.html.jinja")).render(
        report=report,
        digest=digest,
        counted=digest.counted,
        glyphs=GLYPHS,
        positions={result.key: position for position, result in enumerate(report.results)},
        cells=len({result.cell for result in report.results}),
        style=Markup(style),
        script=Markup(script),
        policy=_policy(style, script),
        data=_data(report),
    )
    return digest.legible(text) + "\n"

"""Measures the HTML report in Chromium, beside a plain table of the same results with a one-line filter.

Times are the CPU time of the page's main thread, up to the frame that shows the outcome.

usage: PYTHONPATH=tests python benchmarks/page.py [--results N] [--rounds N]
"""

import html
import shutil
import statistics
import tempfile
from pathlib import Path

import pairs
from playwright.sync_api import Browser, sync_playwright

from repro_matrix.reports.html import page
from repro_matrix.results.run_result import RunResult
from support.runs import large

CELLS = 20
PEER = "a plain table"
FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
TYPE = """box => {
    box.value = "test_n[1";
    box.dispatchEvent(new Event("input", {bubbles: true}));
}"""


def plain_table(report: RunResult) -> str:
    fields = ((r.cell, r.case, r.check, r.verdict, r.output, r.log, r.rerun) for r in report.results)
    rows = "".join("<tr>" + "".join(f"<td>{html.escape(text)}" for text in row) for row in fields)
    hide = "for (const row of document.querySelectorAll('tr')) row.hidden = !row.textContent.includes(value)"
    return f'<!doctype html><meta charset="utf-8"><input oninput="{hide}"><table>{rows}</table>'


def milliseconds(browser: Browser, path: Path) -> dict[str, float]:
    with browser.new_page(viewport={"width": 1280, "height": 1400}) as tab:
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent() -> float:
            tab.evaluate(FRAME)
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(float(m["value"]) for m in metrics if m["name"] == "TaskDuration")

        tab.goto(path.as_uri(), timeout=0)
        opened = spent()
        tab.evaluate(f"({TYPE})(document.querySelector('input'))")
        return {"Open": opened, "Filter": spent() - opened}


def main() -> None:
    parser = pairs.parser(__doc__)
    parser.add_argument("--results", type=int, default=10_000, metavar="N")
    options = parser.parse_args()
    report = large(options.results // CELLS, CELLS)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        paths = {"repro": Path(folder, "page.html"), PEER: Path(folder, "table.html")}
        for path, write in zip(paths.values(), (page, plain_table), strict=True):
            path.write_text(write(report), encoding="utf-8")
        rounds = [
            {n: milliseconds(browser, path) for n, path in paths.items()} for _ in range(options.rounds)
        ]
        sizes = {name: path.stat().st_size / 1e6 for name, path in paths.items()}
    rows = [pairs.row(f"Store {len(report.results):,} results", sizes, PEER, unit="MB")]
    for work in ("Open", "Filter"):
        medians = {name: statistics.median(each[name][work] for each in rounds) for name in paths}
        rows.append(pairs.row(f"{work} them", medians, PEER, unit="ms"))
    pairs.print_table(rows)


if __name__ == "__main__":
    main()

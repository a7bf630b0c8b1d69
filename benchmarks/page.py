"""Times the HTML report in Chromium, beside a plain table of the same results with a one-line filter.

Opening is from navigation to the frame after `load`. Filtering is from typing to the frame that shows it.
Each figure is the best of several tries.

usage: PYTHONPATH=tests python benchmarks/page.py [--results N]... [--tries N]
"""

import argparse
import html
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from repro_matrix.reports.html import page
from repro_matrix.reports.report import Report
from support.runs import large

CELLS = 20
FRAME = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
OPENED = f"async () => {{ {FRAME}; return performance.now(); }}"
FILTERED = f"""async () => {{
    const start = performance.now(), box = document.querySelector("input");
    box.value = "test_n[1";
    box.dispatchEvent(new Event("input", {{bubbles: true}}));
    {FRAME};
    return performance.now() - start;
}}"""


def plain_table(report: Report) -> str:
    fields = ((r.cell, r.case, r.check, r.verdict, r.output, r.log, r.rerun) for r in report.records)
    rows = "".join("<tr>" + "".join(f"<td>{html.escape(text)}" for text in row) for row in fields)
    hide = "for (const row of document.querySelectorAll('tr')) row.hidden = !row.textContent.includes(value)"
    return f'<!doctype html><meta charset="utf-8"><input oninput="{hide}"><table>{rows}</table>'


def in_browser(browser: Browser, path: Path) -> tuple[float, float]:
    with browser.new_page(viewport={"width": 1280, "height": 1400}) as tab:
        tab.goto(path.as_uri(), timeout=0)
        return tab.evaluate(OPENED), tab.evaluate(FILTERED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, action="append")
    parser.add_argument("--tries", type=int, default=3)
    options = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "page.html")
        for count in options.results or [10_000]:
            report, figures = large(count // CELLS, CELLS), []
            for write in (page, plain_table):
                start = time.process_time()
                path.write_text(write(report), encoding="utf-8")
                written, size = time.process_time() - start, path.stat().st_size / 1e6
                tries = [in_browser(browser, path) for _ in range(options.tries)]
                opened, filtered = map(min, zip(*tries, strict=True))
                figures.append((size, opened, filtered))
                print(
                    f"{count:,} results, {write.__name__}: {size:.2f} MB, written in {written:.2f} s of CPU,",
                    f"opens in {opened:.0f} ms, filters in {filtered:.0f} ms",
                )
            size, opened, filtered = (plain / ours for ours, plain in zip(*figures, strict=True))
            print(f"  table / page: size {size:.1f}, opening {opened:.1f}, filtering {filtered:.1f}")


if __name__ == "__main__":
    main()

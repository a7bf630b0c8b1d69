import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """For a module only: Playwright keeps an event loop running, which other tests' asyncio would trip on."""
    from playwright.sync_api import expect, sync_playwright  # only `make test-all` installs it

    expect.set_options(timeout=60_000)  # other tests may have every core
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. Any error, dialog or request of its own fails the test."""
    contexts, faults = [], []

    def visit(html, address="", **options):
        path = tmp_path / f"page-{len(contexts)}.html"
        path.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options))
        tab = contexts[-1].new_page()
        for event in ("pageerror", "console", "dialog"):
            tab.on(event, lambda fault: faults.append(fault))
        tab.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request))
        tab.goto(path.as_uri() + address)
        return tab

    yield visit
    for context in contexts:
        context.close()
    assert not faults

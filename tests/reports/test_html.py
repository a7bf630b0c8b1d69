"""The page, in Chromium."""

import re

import pytest

from repro_matrix.reports.html import page
from repro_matrix.results.news import Cause
from repro_matrix.results.verdict import Verdict
from support import runs
from support.browser import expect
from support.runs import MARKUP, NEW, OLD, UNPRINTABLE, large, record, report, saying, third_night


def tile(tab, check, cell):
    return tab.get_by_role("gridcell", name=f"{check} on {cell}")


def matching(tab):
    labels = tab.locator("[data-result]:not(.aside)").evaluate_all("all => all.map(e => e.title)")
    return {tuple(label.split(": ")[1].split(" on ")) for label in labels}


def test_it_opens_with_what_is_new_even_without_scripts(visit):
    tab = visit(page(third_night()), java_script_enabled=False)

    expect(tab.locator("h1")).to_contain_text("1 new failure")
    expect(tab.locator(".story").first).to_contain_text("Regressed after a new release, lib 1.9 → 2.0")
    expect(tab.locator("#news")).to_contain_text("0.5 became 0.75")
    expect(tab.get_by_text("long known")).to_be_hidden()
    tab.locator("#known summary").click()
    expect(tab.get_by_text("long known")).to_be_visible()


def test_a_click_leads_to_all_that_is_known_of_a_result(visit):
    run = third_night(Cause(runs.RELEASE, "it passes with only this wound back"))
    (broke,) = (change.result for change in run.news.failures)
    tab = visit(page(run), permissions=["clipboard-read", "clipboard-write"])

    tile(tab, "test_alias", NEW).click()

    panel = tab.locator("#detail")
    expect(panel.locator(".failure")).to_have_text(str(broke.failure))
    expect(panel.locator(".output")).to_have_text(broke.output)
    expect(panel.locator(".path")).to_have_text(broke.log)
    expect(panel).to_contain_text("lib 1.9 → 2.0: it passes with only this wound back")
    expect(panel.get_by_role("row", name="dep")).to_contain_text("3.1 → 3.2")
    past = panel.locator("#timeline li", has_text=NEW).locator(".mark").all()
    assert [mark.get_attribute("title").split(": ")[1] for mark in past] == ["not run", "passed", "regressed"]
    panel.get_by_role("button", name="Copy").click()
    expect(panel.get_by_role("button", name="Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == broke.rerun


def test_a_value_is_shown_beside_that_of_other_cells_and_has_an_address(visit):
    html = page(third_night())
    tab = visit(html)
    tab.locator("#news").get_by_role("link", name="test_loss").click()

    again = visit(html, tab.evaluate("location.hash"))

    expect(again.locator(".value tr")).to_have_text([f"{OLD}0.5", f"{NEW}0.75"])
    expect(again.locator(".value")).to_contain_text("rtol 0.01")
    expect(again.locator(".value")).to_contain_text("Drifted: 0.5 became 0.75")


def test_each_row_has_a_timeline_of_the_cells_shown(visit):
    tab = visit(page(third_night()))
    ticks = tab.get_by_role("row", name="test_mended").locator(".ticks i")

    expect(ticks).to_have_class(["regressed", "regressed", "passed"])
    tab.get_by_label("Cell", exact=True).select_option(OLD)
    expect(ticks).to_have_class(["passed"] * 3)


def test_filters_narrow_it_together(visit):
    tab = visit(page(third_night()))
    assert len(matching(tab)) == 8

    tab.get_by_role("radio", name="New").check()
    assert matching(tab) == {("test_alias", NEW), ("test_mended", NEW), ("test_loss", NEW)}
    tab.get_by_role("checkbox", name="passed").check()
    assert matching(tab) == {("test_mended", NEW), ("test_loss", NEW)}
    tab.get_by_role("radio", name="Surprises").check()
    expect(tab.get_by_text("No result matches")).to_be_visible()
    tab.get_by_role("button", name="Clear the filters").click()
    expect(tab.locator("[data-result]:not(.aside)")).to_have_count(8)
    tab.get_by_role("searchbox").fill("valueerror API")
    assert matching(tab) == {("test_alias", NEW), ("test_old", OLD)}
    tab.get_by_label("Cell", exact=True).select_option(OLD)
    assert matching(tab) == {("test_old", OLD)}
    expect(tab.locator("#matching")).to_have_text("1 of 8")


def test_the_keyboard_reaches_every_result(visit):
    tab = visit(page(third_night()))
    title = tab.locator("#detail header")

    for key in ("/", "Enter", "ArrowRight", "Enter"):
        tab.keyboard.press(key)
    expect(title).to_contain_text(f"test_aliasapi on {NEW}")
    for key in ("ArrowLeft", "ArrowDown", "ArrowDown", "ArrowDown"):  # past the next case's name
        tab.keyboard.press(key)
    expect(title).to_contain_text(f"test_losstrain on {OLD}")
    tab.keyboard.press("Escape")

    expect(title).to_be_hidden()
    expect(tab.get_by_role("grid")).to_be_focused()


def test_whatever_a_check_says_stays_text(visit):
    def tags(tab):
        return tab.evaluate("[...document.querySelectorAll('*')].map(e => e.tagName)")

    tab, plain = (visit(page(saying(text)), "#r1") for text in (MARKUP + UNPRINTABLE, "x"))

    assert set(tags(tab)) == set(tags(plain))
    assert tags(tab).count("SCRIPT") == 2
    assert MARKUP in tab.locator("#detail .output").text_content()
    assert MARKUP in tab.get_by_role("alert").text_content()


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_verdicts_differ_without_colour(visit, scheme):
    tab = visit(page(report(*(record(verdict, verdict) for verdict in Verdict))), color_scheme=scheme)
    look = "e => [e.firstChild.data, getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"

    looks = {verdict: tile(tab, verdict, NEW).evaluate(look) for verdict in Verdict}

    paper = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(paper) < 0.5) == (scheme == "dark")
    assert len({glyph for glyph, _, _ in looks.values()}) == len(Verdict)
    for verdict, (_, ink, fill) in looks.items():
        assert contrast(ink, fill) >= 4.5
        assert (contrast(fill, paper) >= 3) == bool(verdict.exit_status)


def test_it_fits_a_phone(visit):
    tab = visit(page(saying("x" * 300, cells=20)), viewport={"width": 360, "height": 700})

    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.locator("[data-result]").first.click()
    assert tab.locator("#detail").evaluate("e => [e.offsetWidth, e.scrollWidth <= e.offsetWidth]") == [
        360,
        True,
    ]


def test_a_run_with_no_result_says_so(visit):
    tab = visit(page(report()))

    expect(tab.get_by_role("alert")).to_have_text("No check ran, which is not a success.")
    expect(tab.get_by_role("grid")).to_be_hidden()


@pytest.mark.parametrize(("checks", "cells"), [(10_000, 1), (100, 100)])
def test_of_ten_thousand_results_it_draws_those_in_sight_and_reaches_the_last(visit, checks, cells):
    run = large(checks, cells)
    html = page(run)
    tab = visit(html)
    grid = tab.get_by_role("grid")

    grid.evaluate("e => e.scrollTo(e.scrollWidth, e.scrollHeight)")
    last = tab.locator(f"[aria-rowindex='{grid.get_attribute('aria-rowcount')}']")
    corner = last.locator(f"[aria-colindex='{cells + 1}']")
    chosen = run.results[int(corner.get_attribute("data-result"))]
    corner.click()

    assert chosen.cell == run.results[-1].cell
    expect(tab.locator("#detail .rerun")).to_have_text(chosen.rerun)
    assert tab.locator("[data-result]").count() < 1500
    assert len(html) < 200 * len(run.results)
    tab.get_by_role("radio", name="Surprises").check()
    expect(tab.locator("#matching")).to_have_text("100 of 10,000")

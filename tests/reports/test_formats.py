"""Two real nights, as each format tells the second."""

from xml.etree import ElementTree

import pytest

from support.browser import expect
from support.cli import LOCAL

SAID = "</script><img src=x onerror=alert(1)> ]]>"


@pytest.mark.network
def test_each_format_leads_from_a_new_release_to_its_failure(repro, index, visit):
    index.add("zzlib", "1.0", "2024-01-01")
    repro.matrix(e=f"packages: {{zzlib: latest}}, index: ['{index.url}']")
    repro.write("cases/steady/repro.py")
    repro.write(
        "cases/c/repro.py",
        f"""
        import zzlib
        print("\\0\\x1b[31m", {SAID!r})
        assert zzlib.VERSION == "1.0", "too new"
        """,
    )
    assert repro("run", *LOCAL).status == 0
    index.add("zzlib", "2.0", "2024-02-01")

    run = repro("run", "--upgrade", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html", *LOCAL)

    assert run.status == 1
    xml, markdown, html = ((repro.folder / f"r.{kind}").read_text("utf-8") for kind in ("xml", "md", "html"))
    root = ElementTree.fromstring(xml)
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("2", "1", "0")
    assert SAID in root.findtext(".//system-out")
    assert markdown.startswith("## 1 new failure\n")
    assert "**New release: `zzlib 1.0 → 2.0`**" in markdown
    tab = visit(html)
    expect(tab.locator(".story")).to_contain_text("after a new release, zzlib 1.0 → 2.0")
    tab.locator(".story a").click()
    expect(tab.locator("#detail .output")).to_contain_text(SAID)
    expect(tab.locator("#detail .rerun")).to_have_text(run.results[0]["rerun"])
    expect(tab.locator("#timeline .mark")).to_have_text(["✓", "✕"])

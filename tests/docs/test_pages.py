"""The manual's links lead somewhere, and its reference keeps up with the command line."""

import importlib
import pkgutil
import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from repro_matrix.cli import commands
from repro_matrix.cli.app import app
from support.cli import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ROOT / "docs/reference/commands.md"
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    """Each relative link or image, as a file and an anchor."""
    for token in tokens_of(page):
        for child in token.children or ():
            address = urlsplit(child.attrGet("href") or child.attrGet("src") or "")
            if not address.scheme and (address.path or address.fragment):
                target = (page.parent / unquote(address.path)).resolve() if address.path else page
                yield target, unquote(address.fragment)


def anchors_of(page):
    """As GitHub makes them from headings."""
    seen = Counter()
    for opening, inline in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in inline.children)
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    dead = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert dead == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {target for target, _ in links_of(readme)}


def leaves(command, name):
    if not hasattr(command, "commands"):
        yield name, command
    for word, below in getattr(command, "commands", {}).items():
        yield from leaves(below, f"{name} {word}")


def test_the_reference_names_every_command_and_its_flags():
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    text = REFERENCE.read_text(encoding="utf-8")
    sections = dict(re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", text))
    found = dict(leaves(get_command(app), "repro"))
    assert {name for name in sections if name.startswith("repro ")} == set(found)

    missing = []
    for name, command in found.items():
        here = set(FLAG.findall(sections[name] + sections["Flags of every command"]))
        for option in command.params:
            if option.param_type_name == "option" and not option.hidden:
                # A short form may stand in the table of shared flags alone.
                named = {flag for flag in option.opts if flag in here}
                short = {flag for flag in FLAG.findall(sections["Shared flags"]) if not flag.startswith("--")}
                missing += [f"{name} {flag}" for flag in sorted(set(option.opts) - named - short)]
    assert missing == []

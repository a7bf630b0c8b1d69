"""A drafted matrix, and its example case, as the text of their files."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from repro_matrix.exports.starter.draft import Axes, Draft
from repro_matrix.exports.starter.versions import FOUNDATIONS
from repro_matrix.frameworks import family_of, frameworks_among

SCHEMAS = ".repro-schemas"
MAX_LINES = 15
SUITE_LIMITS = {"timeout": "30m", "memory": "16GiB"}
"""A project's own suite was written with no limits but its CI's. A hosted GitHub runner has this memory."""
EXAMPLE_CASE = f"""\
# yaml-language-server: $schema=../../{SCHEMAS}/case.schema.json
title: An example, to replace with a bug of your own

# Every check must pass, unless it is known to fail somewhere:
# checks:
#   test_example.py:
#     expect:
#       - when: {{python: "<3.10"}}
#         fails: {{type: ImportError}}
"""


def _scalar(text: str) -> str:
    """Quoted unless every YAML reader takes it as text: an editor would show a bare 3.10 as 3.1."""
    is_word = re.fullmatch(r"[a-z][\w./-]*|\d+\.\d+\.[\w.*]+", text) and text != "null"
    return text if is_word else json.dumps(text)


def _value(texts: list[str], *, as_list: bool = False) -> str:
    return f"[{', '.join(map(_scalar, texts))}]" if as_list or len(texts) > 1 else _scalar(texts[0])


def _flow(fields: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in fields.items()) + "}"


def _packages(draft: Draft, axes: Axes) -> dict[str, str]:
    texts = axes | {name: [text] for name, text in draft.packages.items()}
    return {_scalar(draft.key(name)): _value(values) for name, values in texts.items()}


def _settings(draft: Draft) -> dict[str, str]:
    extras = f"[{','.join(draft.needs.extras)}]" if draft.needs.extras else ""
    fields = {
        "project": draft.declared.installable and (_scalar(f".{extras}") if extras else "."),
        "python": draft.pythons and _value(draft.pythons),
        "force": draft.forced and _value(draft.forced, as_list=True),
        "requirements": draft.needs.file and _scalar(draft.needs.file),
        "limits": draft.has_suite and _flow(SUITE_LIMITS),
    }
    return {key: value for key, value in fields.items() if value}


def _block(draft: Draft, name: str, room: int) -> Iterator[str]:
    lines = [f"{key}: {value}" for key, value in _settings(draft).items()]
    packages = _packages(draft, draft.environments[name])
    after = ["devices: [cpu] # for GPU code, add emulated or cuda"] * bool(frameworks_among(draft.varied))
    if len(lines) + len(packages) + len(after) + 2 > room:
        lines += [f"packages: {_flow(packages)}"]
    elif packages:
        lines += ["packages:", *(f"  {key}: {value}" for key, value in packages.items())]
    yield f"  {_scalar(name)}:"
    yield from (f"    {line}" for line in (*lines, *after))


def matrix_text(draft: Draft, cases: list[str]) -> str:
    head = [f"# yaml-language-server: $schema={SCHEMAS}/matrix.schema.json", "version: 1", "environments:"]
    tail = [f"cases: {_value(cases, as_list=True)}"] if cases else []
    if len(draft.environments) == 1:
        body = list(_block(draft, next(iter(draft.environments)), MAX_LINES - len(head) - len(tail)))
    else:
        body = [
            f"  {_scalar(name)}: {_flow(_settings(draft) | {'packages': _flow(_packages(draft, axes))})}"
            for name, axes in draft.environments.items()
        ]
    return "\n".join([*head, *body, *tail, ""])


def example_test(draft: Draft, folder: Path) -> str:
    """A distribution's name does not give its module's, so only one that is certain is imported."""
    own = draft.declared.name.replace("-", "_")
    paths = [folder / top / f"{own}{end}" for top in (".", "src") for end in ("/__init__.py", ".py")]
    everywhere = [n for n in draft.varied if all(n in axes for axes in draft.environments.values())]
    modules = [FOUNDATIONS[family_of(name)] for name in everywhere if family_of(name) in FOUNDATIONS]
    modules += [own] * (draft.declared.installable and own.isidentifier() and any(map(Path.is_file, paths)))
    if modules:
        return f"def test_it_imports():\n    import {modules[-1]}\n\n    assert {modules[-1]}\n"
    return (
        "import subprocess\nimport sys\n\n\ndef test_the_installed_packages_agree():\n"
        '    subprocess.run([sys.executable, "-m", "pip", "check"], check=True)\n'
    )

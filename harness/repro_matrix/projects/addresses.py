"""What a project requires from git, a URL or a path: as pip writes it, or in uv's or Poetry's tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.spec.address import Chooser
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.request import Request, addressed_line
from repro_matrix.spec.requirements import RequirementLine


def _table(parent: object, *keys: str) -> Mapping[str, Any]:
    for key in keys:
        parent = parent.get(key) if isinstance(parent, dict) else None
    return parent if isinstance(parent, dict) else {}


def _as_pip_writes(entry: Mapping[str, Any]) -> str:
    """uv and Poetry use the same keys. Empty if the entry names no address."""
    below = f"#subdirectory={quote(str(entry['subdirectory']))}" if "subdirectory" in entry else ""
    if "git" in entry:
        rev = next((f"@{entry[key]}" for key in ("rev", "tag", "branch") if key in entry), "")
        return f"git+{str(entry['git']).removeprefix('git+')}{rev}{below}"
    if "path" in entry:
        path = str(entry["path"])
        return (path if path.startswith(("/", "~/")) else f"./{path.removeprefix('./')}") + below
    return f"{entry['url']}{below}" if "url" in entry else ""


def _holds(entry: Mapping[str, Any], markers: Mapping[str, str], place: str) -> bool:
    text = entry.get("marker") or entry.get("markers")
    try:
        return not text or Marker(str(text)).evaluate({**markers, "extra": ""})
    except InvalidMarker:
        raise ConfigError(f"{place}: '{text}' is not a marker. Correct it.") from None


def tabled_addresses(project: Checkout, markers: Mapping[str, str]) -> dict[str, str]:
    """By package. A built wheel does not say these, or says them with the builder's own folders."""
    poetry = _table(project.pyproject, "tool", "poetry")
    tables = [_table(group, "dependencies") for group in _table(poetry, "group").values()]
    tables += [_table(poetry, "dependencies"), _table(project.pyproject, "tool", "uv", "sources")]
    found = {}
    for name, written in (pair for table in tables for pair in table.items()):
        for entry in written if isinstance(written, list) else [written]:
            address = _as_pip_writes(_table(entry))
            if address and _holds(entry, markers, f"{project.place}: in its pyproject.toml"):
                found[str(canonicalize_name(name))] = address
    return found


def project_request(project: Checkout, line: str, place: str, chooser: Chooser) -> Request:
    """`chooser` says whose choice a commit's addresses are. A working tree's are the user's own."""
    # The project's root is where pip is run, and so where its paths start.
    request = addressed_line(line.replace("{root:uri}", "."), place, project.root / "matrix.yaml")
    assert request.address
    path = request.address.path
    is_inside = request.address.kind == "path" and path and path.is_relative_to(project.root.resolve())
    return replace(request, chooser="user" if is_inside or not project.commit else chooser)


def listed_request(project: Checkout, line: RequirementLine, chooser: Chooser) -> Request | None:
    """None for a line that cannot be followed. `pip freeze` writes paths that only its own machine had."""
    try:
        request = project_request(project, line.text, line.place, chooser)
    except ConfigError:
        return None
    assert request.address
    path = request.address.path
    return request if request.may_be_followed and (not path or path.exists()) else None

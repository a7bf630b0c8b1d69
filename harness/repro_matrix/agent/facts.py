"""What is installed, read from package records. A module's own `__version__` can be wrong."""

import glob
import json
import os
import re
from typing import Any, Dict, Iterable, Optional, Tuple

PLACEHOLDER = "repro-matrix placeholder"
"""What the record of a package that was left out gives as its installer."""


def _identify(record: str) -> Optional[Tuple[str, str, Dict[str, str]]]:
    """Its name, its version, and its addresses by label."""
    for path in (os.path.join(record, "METADATA"), os.path.join(record, "PKG-INFO"), record):
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                head = file.read(1 << 18).partition("\n\n")[0]
            name = re.search(r"^Name: *(\S+)", head, re.MULTILINE)
            version = re.search(r"^Version: *(\S+)", head, re.MULTILINE)
            if name and version:
                links = re.findall(r"^(?:Project-URL: *)?([^,:\n]*)[,:] *(https?://\S+)$", head, re.MULTILINE)
                return re.sub(r"[-_.]+", "-", name.group(1)).lower(), version.group(1), dict(links)
    return None


def _is_placeholder(record: str) -> bool:
    try:
        with open(os.path.join(record, "INSTALLER"), "rb") as file:
            return file.read(100).strip() == PLACEHOLDER.encode()
    except OSError:
        return False


def installed(prefix: str, folders: Iterable[str]) -> Dict[str, Any]:
    """The Python distributions in `folders` (the first of a name wins), and the prefix's conda packages."""
    conda = {}
    owners = {}
    for path in glob.glob(os.path.join(glob.escape(prefix), "conda-meta", "*.json")):
        with open(path, encoding="utf-8") as file:
            package = json.load(file)
        conda[package["name"]] = package["version"]
        for owned in package.get("files", ()):
            found = "-info" in owned and re.search(r"site-packages/([^/]+\.(dist|egg)-info)", owned)
            if found:
                owners[found.group(1)] = package["name"]

    packages: Dict[str, str] = {}
    links: Dict[str, Dict[str, str]] = {}
    left_out = []
    for folder in filter(os.path.isdir, folders):
        for entry in sorted(os.listdir(folder)):
            if entry.endswith((".dist-info", ".egg-info")) or entry == "EGG-INFO":
                identity = _identify(os.path.join(folder, entry))
                if identity:
                    if identity[0] not in packages and _is_placeholder(os.path.join(folder, entry)):
                        left_out.append(identity[0])
                    packages.setdefault(identity[0], conda[owners[entry]] if entry in owners else identity[1])
                    links.setdefault(owners.get(entry, identity[0]), identity[2])
    return {"packages": packages, "conda": conda, "links": links, "left_out": left_out}

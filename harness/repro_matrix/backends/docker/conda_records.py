"""The records that conda keeps in a prefix, one for each package."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

LOCAL_FIELDS = ("extracted_package_dir", "package_tarball_full_path", "link")


def anonymise(prefix: Path) -> dict[str, list[str]]:
    """Remove the mirror's address, which may hold a token, and our paths. Gives what each package needs."""
    needs = {}
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_bytes())
        needs[record["name"]] = [line.split()[0] for line in record.get("depends", ())]
        kept = {key: value for key, value in record.items() if key not in LOCAL_FIELDS}
        path.write_text(json.dumps(kept | {"channel": "conda-forge", "url": ""}), encoding="utf-8")
    return needs


def is_bare_python(needs: Mapping[str, Sequence[str]]) -> bool:
    """Whether there is nothing but Python and what it depends on."""
    reached, waiting = set(), ["python"]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += needs.get(name, ())
    return reached >= set(needs)

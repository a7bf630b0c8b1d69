"""The action and the workflows, and where they get repro-matrix from."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from repro_matrix.errors import ConfigError
from repro_matrix.spec.checkout import git

TEMPLATES = Path(__file__).parent / "templates"
ACTION = ".github/actions/repro-matrix"


def github_files(action: str, source: str, folder: str = ".") -> dict[str, str]:
    """`action` is the action's folder, and `folder` the matrix's, both from the repository's root."""
    fields = {"action": f"./{action}", "source": json.dumps(source), "folder": json.dumps(folder)}
    templates = {
        str(Path(action, "action.yml")): "action.yml",
        ".github/workflows/repro-nightly.yml": "nightly.yml",
        ".github/workflows/repro-bisect.yml": "bisect.yml",
    }
    return {
        path: re.sub(r"@(\w+)@", lambda slot: fields[slot[1]], (TEMPLATES / name).read_text(encoding="utf-8"))
        for path, name in templates.items()
    }


def checked_source(text: str) -> str:
    if re.match(r"[-/~]|\.\./|(\w+\+)?file:", text) or re.search(r"\$\{\{|[^ -~]", text) or not text.strip():
        advice = "Give a git+https:// address, a wheel's address, or a path inside the repository."
        raise ConfigError(f"--source {text}: a runner could not install that. {advice}")
    if re.search(r"https?://[^/]*@", text):
        advice = f"Leave it out, and give the runner its credentials in {ACTION}/action.yml."
        raise ConfigError(f"--source: its user name or token would be committed. {advice}")
    return text


def _reachable(url: str) -> str | None:
    """Without its credentials. None unless another machine could have the same address."""
    parts = urlsplit(re.sub(r"^(?:ssh://)?git@github\.com[:/]", "https://github.com/", url))
    is_named = re.fullmatch(r"[\w.-]+\.(?!local)[a-z]+", parts.hostname or "")
    if parts.scheme not in ("http", "https") or not is_named or parts.query:
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _of_clone(clone: Path) -> str | None:
    """Its origin at this commit, if the origin has that."""
    if not (clone / ".git").exists() or not git(clone, "branch", "-rl", "origin/*", "--contains", "HEAD"):
        return None
    origin = _reachable(git(clone, "remote", "get-url", "origin"))
    return origin and f"git+{origin}@{git(clone, 'rev-parse', 'HEAD')}"


def source_of(direct_url: str | None) -> str | None:
    """From an installer's direct_url.json. Never the bare name: on an index, that may be someone else's."""
    record = json.loads(direct_url or "{}")
    url, vcs = record.get("url", ""), record.get("vcs_info")
    if "dir_info" in record:
        return _of_clone(Path(unquote(urlsplit(url).path)))
    if not (address := _reachable(url)):
        return None
    below = f"#subdirectory={record['subdirectory']}" if record.get("subdirectory") else ""
    return (f"{vcs['vcs']}+{address}@{vcs['commit_id']}" if vcs else address) + below


def installed_source() -> str | None:
    return source_of(distribution("repro-matrix").read_text("direct_url.json"))

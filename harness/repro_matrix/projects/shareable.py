"""Which of a project's files may be handed over: no ignored file, secret or link to the outside."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from repro_matrix.spec.checkout import Checkout, git

CREDENTIALS = re.compile(
    r"\.env(\..*)?|.*\.env|\.envrc|[._]netrc|\.(pypirc|npmrc|pgpass|git-credentials)|pip\.(conf|ini)"
    r"|id_(rsa|dsa|ecdsa|ed25519)"
)
"""Left out even if they are committed."""
LIKE_SECRETS = re.compile(
    r"(?i).*\.(pem|key|p12|pfx)|(.*[._-])?(secret|credential|token|password|api[_-]?key)s?"
    r"(\.(txt|json|ya?ml|toml|ini|cfg))?"
)
"""Left out unless they are committed, as a test's own certificate would be."""


def _listed(root: Path, *arguments: str) -> set[str]:
    return set(git(root, *arguments, "-z").split("\0")[:-1])


def tracked(project: Checkout) -> set[str]:
    """The files that were added to git, in a submodule too."""
    if project.commit:
        return set(project.files)
    return _listed(project.root, "ls-files", "--cached", "--recurse-submodules")


def _ignored(root: Path, names: Collection[str]) -> set[str]:
    """Those that a .gitignore names. An empty repository reads them, as the folder may be in none."""
    if not (names and shutil.which("git")):
        return set()
    with tempfile.TemporaryDirectory() as empty:
        git(Path(empty), f"--git-dir={empty}", "init", "--quiet", "--bare", "--template=")
        options = (f"--git-dir={empty}", "--work-tree=.", "check-ignore", "--no-index", "--stdin", "-z")
        asked = os.fsencode("\0".join(names))
        done = subprocess.run(["git", *options], cwd=root, input=asked, capture_output=True, check=False)
    return set(os.fsdecode(done.stdout).split("\0"))


def shareable(project: Checkout) -> tuple[str, ...]:
    root, known = project.root.resolve(), tracked(project)
    ignored = _ignored(root, [name for name in project.files if name not in known])

    def is_plain(name: str) -> bool:
        *folders, last = name.split("/")
        if any(folder.startswith(".") for folder in folders) or CREDENTIALS.fullmatch(last):
            return False
        return name in known or not (name in ignored or LIKE_SECRETS.fullmatch(last))

    plain = {root / name for name in project.files if is_plain(name)}
    # A link gives away what it leads to, so that must be one of these files too.
    return tuple(name for name in project.files if {root / name, (root / name).resolve()} <= plain)

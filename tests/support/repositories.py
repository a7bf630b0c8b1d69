"""Small git repositories, with the dates that a test chooses."""

import functools
import os
import subprocess
import textwrap
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from support.index import wheel

BACKEND = """
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with open(os.path.join(folder, {filename!r}), "wb") as file:
        file.write({wheel!r})
    with zipfile.ZipFile(os.path.join(folder, {filename!r}), "a") as archive:
        archive.write("{name}_code.py")
    return {filename!r}
"""


def package_files(name, code="", requires=()):
    """A package with a build back end of its own, so that it needs no tools. Its module is NAME_code."""
    content, filename = wheel(name, "1.0", requires), f"{name}-1.0-py3-none-any.whl"
    return {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
        "backend.py": BACKEND.format(name=name, filename=filename, wheel=content),
        f"{name}_code.py": code,
    }


class GitRepository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments, day="2023-01-01", text=None):
        when = f"{day}T12:00:00Z"
        env = os.environ | {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.invalid", *arguments]
        options = {"cwd": self.folder, "env": env, "input": text, "text": True, "capture_output": True}
        return subprocess.run(command, check=True, **options).stdout.strip()

    def commit(self, day, files):
        """Returns the commit's hash."""
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", day, day=day)
        return self.git("rev-parse", "HEAD")

    def publish(self, path):
        """Make a bare copy that a plain web server can serve."""
        self.git("clone", "--quiet", "--bare", ".", str(path))
        self.git("-C", str(path), "update-server-info")


@contextmanager
def served(folder):
    """Serve a folder on loopback, and yield its host and port."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

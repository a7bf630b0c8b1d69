"""Reaches an `ssh://` engine as the `docker` command does, with the user's own `ssh` and its settings.

The SDK's own transport needs paramiko, and cannot close a stream of output.
"""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import weakref
from functools import cache
from urllib.parse import unquote, urlsplit

from repro_matrix.errors import BrokenError


def ssh_command(address: str) -> list[str]:
    """The command whose input and output are one connection to the engine."""
    try:
        parts = urlsplit(address)
        options = ["-p", str(parts.port)] if parts.port else []
    except ValueError as error:
        raise BrokenError(f"{address} is not ssh://[USER@]HOST[:PORT]. Correct DOCKER_HOST.") from error
    if parts.username:
        options += ["-l", unquote(parts.username)]
    engine = [shlex.quote(f"--host=unix://{parts.path}")] if parts.path.strip("/") else []
    remote = ["docker", *engine, "system", "dial-stdio"]
    return ["ssh", "-T", "-o", "ConnectTimeout=30", *options, "--", parts.hostname or "", *remote]


def _relay(connection: socket.socket, command: list[str]) -> None:
    with connection:
        # In a session of its own, so that it outlasts Ctrl-C, after which containers are removed.
        subprocess.run(command, stdin=connection.fileno(), stdout=connection.fileno(), start_new_session=True)


def _serve(listener: socket.socket, command: list[str]) -> None:
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0], command), daemon=True).start()


@cache
def forwarded(address: str) -> str:
    """The address of a private socket that leads to the engine for as long as this process lives."""
    if not shutil.which("ssh"):
        raise BrokenError(f"the engine at {address} needs the `ssh` command. Install OpenSSH's client.")
    command, folder = ssh_command(address), tempfile.mkdtemp(prefix="repro-ssh-")
    listener = socket.socket(socket.AF_UNIX)
    weakref.finalize(listener, shutil.rmtree, folder, ignore_errors=True)
    listener.bind(path := os.path.join(folder, "socket"))
    listener.listen(64)
    threading.Thread(target=_serve, args=(listener, command), daemon=True).start()
    return f"unix://{path}"

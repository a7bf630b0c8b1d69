"""A real package index on loopback, whose releases and dates a test chooses."""

import base64
import contextlib
import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from repro_matrix.packages.network import Indexes


def wheel(name, version, requires=(), code="", scripts=()):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    files = {
        f"{name}.py": f"VERSION = {version!r}\n{code}",
        f"{info}/METADATA": "\n".join(metadata + [f"Requires-Dist: {line}" for line in requires]) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if scripts:
        entries = "".join(f"{script} = {name}:main\n" for script in scripts)
        files[f"{info}/entry_points.txt"] = f"[console_scripts]\n{entries}"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return content.getvalue()


def sdist(name, version, files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size, entry.mtime = len(text.encode()), 1_600_000_000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


class LocalIndex:
    def __init__(self):
        self.projects = {}
        self.files = {}
        self.requests = []
        self.token = None
        self.file_headers = {}
        self.serves_ranges = False
        self.upstream = None
        """Where to send questions about other packages, when this stands in for the default index."""
        self.on_download = lambda filename: None
        self.fault = lambda path: None
        """What goes wrong with a GET: a status, "stall", "cut", "damage", or None for nothing."""
        self._closed = threading.Event()
        self._servers = []
        self.listen()
        self.address = f"127.0.0.1:{self._servers[0].server_port}"
        self.url = f"http://{self.address}/simple"

    def listen(self):
        """At one address, in the network namespace of each thread that calls this."""
        port = self._servers[0].server_port if self._servers else 0
        self._servers.append(ThreadingHTTPServer(("127.0.0.1", port), self._handler()))
        threading.Thread(target=self._servers[-1].serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._closed.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def as_default(self):
        self.upstream = Indexes.expand((), "").default.rstrip("/")
        return {"UV_DEFAULT_INDEX": self.url}

    def add(self, name, version, date, requires=(), *, tag="py3-none-any", yanked=False, code="", scripts=()):
        content = wheel(name, version, requires, code, scripts)
        self._add(name, f"{name}-{version}-{tag}.whl", content, date, yanked)

    def add_source(self, name, version, date, files):
        self._add(name, f"{name}-{version}.tar.gz", sdist(name, version, files), date, False)

    def _add(self, name, filename, content, date, yanked):
        self.files[filename] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": hashes, "yanked": yanked}
        self.projects.setdefault(name, []).append(
            entry | ({"upload-time": date if "T" in date else f"{date}T12:00:00Z"} if date else {})
        )

    def _answer(self, path, authorization):
        self.requests.append(path)
        if (
            self.token
            and authorization != "Basic " + base64.b64encode(f"user:{self.token}".encode()).decode()
        ):
            return 401, {"WWW-Authenticate": "Basic"}, b""
        kind, _, name = path.replace("%2B", "+").strip("/").partition("/")
        if kind == "files":
            self.on_download(name)
            return 200, dict(self.file_headers), self.files[name]
        if name in self.projects:
            page = {
                "meta": {"api-version": "1.1"},
                "name": name,
                "files": self.projects[name],
                "versions": [],
            }
            headers = {"Content-Type": "application/vnd.pypi.simple.v1+json", "Cache-Control": "no-store"}
            return 200, headers, json.dumps(page).encode()
        return (302, {"Location": f"{self.upstream}/{name}/"}, b"") if self.upstream else (404, {}, b"")

    def _handler(self):
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = index._answer(self.path, self.headers.get("Authorization"))
                fault = index.fault(self.path) if self.command == "GET" else None
                if fault == "stall":
                    index._closed.wait(120)
                    return
                if isinstance(fault, int):
                    status, headers, body = fault, {}, b""
                if fault == "damage":  # only the time of its first member, so that a wheel still opens
                    body = body[:10] + b"\x01" + body[11:]
                wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
                if wanted and status == 200 and index.serves_ranges:
                    start, end = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
                    headers = {"Content-Range": f"bytes {start}-{end}/{len(body)}"}
                    status, body = 206, body[start : end + 1]
                with contextlib.suppress(ConnectionError):  # a test may interrupt the client
                    self.send_response(status)
                    for key, value in (headers | {"Content-Length": len(body)}).items():
                        self.send_header(key, value)
                    self.end_headers()
                    body = body[: len(body) // 2] if fault == "cut" else body
                    self.wfile.write(body if self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        return Handler

"""What a test needs beyond Python and make. Each need is a pytest marker.

`make test` runs the tests that have no marker, and `make test-all` goes on to the rest.
"""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NEEDS = {
    "docker": "a Docker engine. This implies `network`, which building an image takes",
    "network": "a real package index or conda-forge, as `--runtime local` and the emulator do",
    "root": "root, to mount a disk or start an engine",
    "browser": "Playwright and Chromium",
    "tool": "another program, such as git, Ray, tox or a registry",
}

FIXTURE_NEEDS = {
    "browser": {"browser"},
    "cluster": {"docker", "tool"},
    "private_engine": {"docker", "root"},
    "registry": {"tool"},
}
"""A test that uses one of these fixtures, even through another, gets its markers."""

RUNTIME_NEEDS = {"docker": {"docker"}, "local": {"network"}}
"""The same for a parameter named `runtime`, whose value is a runtime's name or its flags."""


def needs_of(test):
    return {mark.name for mark in test.iter_markers()} & set(NEEDS)


def implied_needs(test):
    """The needs that follow from a test's fixtures and parameters, and that it is not yet marked with."""
    needs = needs_of(test).union(*(FIXTURE_NEEDS.get(name, ()) for name in test.fixturenames))
    if runtime := hasattr(test, "callspec") and test.callspec.params.get("runtime"):
        needs.update(RUNTIME_NEEDS.get(runtime[1] if isinstance(runtime, tuple) else runtime, ()))
    if "docker" in needs:
        needs.add("network")
    return sorted(needs - needs_of(test))


class ClosedNetwork:
    """A loopback server in place of every index, mirror and proxy. It notes and refuses each request."""

    def __init__(self):
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_error(403, "This test has no network marker")

            do_HEAD = do_CONNECT = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    @property
    def variables(self):
        """Those that send a program here. It still reaches the servers that a test starts on loopback."""
        url = f"http://127.0.0.1:{self._server.server_port}"
        proxies = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "UV_DEFAULT_INDEX": f"{url}/simple",
            "PIP_INDEX_URL": f"{url}/simple",
            "UV_EXTRA_INDEX_URL": "",
            "PIP_EXTRA_INDEX_URL": "",
            "REPRO_CONDA_CHANNEL": f"{url}/conda",
            "REPRO_DEBIAN_MIRROR": f"{url}/debian",
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

"""Against a loopback server that answers as GitHub documents."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.source import read_report
from repro_matrix.monitor import Monitor

ISSUE = "/repos/o/r/issues/7"
COMMENTS = f"{ISSUE}/comments?per_page=100"


@pytest.fixture
def github(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers.get("Authorization")))
            answers = server.pages.get(self.path.removeprefix("/api/v3"), [(404, {}, {})])
            status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
    server.issue = f"{server.url}/o/r/issues/7#issuecomment-1"
    opening = {"title": "Broken", "body": None, "user": {"login": "a"}, "created_at": "2022-05-26T10:00:00Z"}
    server.pages = {ISSUE: [(200, {}, opening)], COMMENTS: [(200, {}, [])]}
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_comments_are_paged_and_the_reporters_own_count_most(github):
    first = [
        {"body": "I have six 1.15.0 and idna 3.4.0", "user": {"login": "b"}},
        {"body": "numpy 1.0.0", "user": {"login": "stale[bot]", "type": "Bot"}},
        {"body": "gone", "user": None},
    ]
    github.pages[COMMENTS] = [(200, {"Link": f'<{github.url}/more>; rel="next"'}, first)]
    github.pages["/more"] = [
        (200, {}, [{"body": "six 1.16.0\n```\nimport six\n```", "user": {"login": "a"}}])
    ]

    reading = read(read_report(github.issue, Monitor()))

    assert (reading.report.title, f"{reading.report.date:%F}") == ("Broken", "2022-05-26")
    assert reading.script.code == "import six\n"
    said = [(m.name, m.version) for m in sorted(reading.mentions, key=lambda mention: mention.weight)]
    assert said == [("six", "1.16.0"), ("six", "1.15.0"), ("idna", "3.4.0")]
    assert [token for _, token in github.seen] == ["Bearer secret"] * 3


def test_the_token_goes_only_to_the_configured_server(github, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", github.url.replace("127.0.0.1", "localhost"))
    elsewhere = {"Link": f'<{github.url.replace("127.0.0.1", "localhost")}/more>; rel="next"'}
    github.pages[COMMENTS] = [(200, elsewhere, [])]
    read_report(github.issue, Monitor())
    assert github.seen == [(f"/api/v3{ISSUE}", None), (f"/api/v3{COMMENTS}", None)]


def test_a_short_limit_is_waited_out_and_a_long_one_is_named(github):
    github.pages[ISSUE].insert(0, (429, {"Retry-After": "0"}, {}))
    assert read_report(github.issue, Monitor()).title == "Broken"

    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    github.pages[ISSUE], github.seen = [(403, spent, {})], []
    with pytest.raises(BrokenError, match=r"rate limit holds until \d\d:\d\d UTC"):
        read_report(github.issue, Monitor())
    assert len(github.seen) == 1


@pytest.mark.parametrize(
    ("answer", "error", "said"),
    [
        ((404, {}, {}), ConfigError, "no such issue"),
        ((401, {}, {}), ConfigError, "Check GITHUB_TOKEN"),
        ((200, {}, ["?"]), BrokenError, "is not GitHub's"),
        ((200, {}, {"title": "x" * 2**21, "created_at": "2022-05-26T10:00:00Z"}), ConfigError, "1 MiB"),
    ],
    ids=["missing", "refused", "garbled", "large"],
)
def test_refusals(github, answer, error, said):
    github.pages[ISSUE] = [answer]
    with pytest.raises(error, match=said):
        read_report(github.issue, Monitor())


def test_another_address_is_not_fetched(github):
    with pytest.raises(ConfigError, match="is not a GitHub issue"):
        read_report(f"{github.url}/report.md", Monitor())
    assert not github.seen


def test_a_transferred_issue_has_its_comments_at_the_new_address(github):
    moved = "/repos/o/other/issues/9"
    opening = github.pages[ISSUE][0][2] | {"comments_url": f"{github.url}{moved}/comments"}
    github.pages = {
        ISSUE: [(301, {"Location": github.url + moved}, {})],
        moved: [(200, {}, opening)],
        f"{moved}/comments?per_page=100": [(200, {}, [{"body": "```\nimport six\n```"}])],
    }
    assert read(read_report(github.issue, Monitor())).script.code == "import six\n"


@pytest.mark.parametrize(("configured", "token"), [("/api/v3", None), ("/public", "Bearer secret")])
def test_a_public_issue_is_never_asked_of_an_enterprise_server(github, monkeypatch, configured, token):
    monkeypatch.setattr("repro_matrix.issue.text.github.PUBLIC_API", f"{github.url}/public")
    monkeypatch.setenv("GITHUB_API_URL", github.url + configured)
    github.pages = {f"/public{path}": answers for path, answers in github.pages.items()}
    read_report("https://github.com/o/r/issues/7", Monitor())
    assert github.seen == [(f"/public{ISSUE}", token), (f"/public{COMMENTS}", token)]

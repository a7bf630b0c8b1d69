"""An issue and its comments, from GitHub's REST API."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

import requests
from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError
from urllib3.exceptions import HTTPError

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.issue.text.cleanup import MAX_BYTES, too_large
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.monitor import Monitor
from repro_matrix.packages.network import certificates

PUBLIC_API = "https://api.github.com"
ADDRESS = re.compile(
    r"(https?)://([\w.-]+(?::\d+)?)(?:((?:/api/v3)?)(/repos))?/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/?#].*)?"
)
MAX_PAGES = 30
MAX_PAGE_BYTES = 8 * MAX_BYTES
MAX_WAIT = 60
ATTEMPTS = 3


class _User(BaseModel):
    login: str = ""
    type: str = "User"


class _Comment(BaseModel):
    body: str | None = None
    user: _User | None = None


class _Issue(_Comment):
    title: str
    created_at: AwareDatetime
    comments_url: str = ""


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url).scheme, urlsplit(url).netloc


@dataclass(frozen=True)
class _Client:
    place: str
    session: requests.Session
    monitor: Monitor

    def get(self, url: str) -> tuple[bytes, str | None]:
        """A page, and the address of the next."""
        for attempt in range(1, ATTEMPTS + 1):
            with self.session.get(url, timeout=(10, 60), stream=True) as response:
                body = response.raw.read(MAX_PAGE_BYTES + 1, decode_content=True)
            if len(body) > MAX_PAGE_BYTES:
                raise too_large(self.place)
            if response.ok:
                following = response.links.get("next", {}).get("url")
                return body, following if following and _origin(following) == _origin(url) else None
            wait = _wait_for(response, body)
            if wait is None or wait > MAX_WAIT or attempt == ATTEMPTS:
                break
            with self.monitor.step(f"wait {wait:.0f} s, as GitHub asks"):
                time.sleep(wait)
        raise self._refusal(response.status_code, wait)

    def _refusal(self, status: int, wait: float | None) -> ConfigError | BrokenError:
        if status in (403, 429) and wait is not None:
            lifts = datetime.fromtimestamp(time.time() + min(wait, 86400), UTC)
            advice = "Run again then" + ", or set GITHUB_TOKEN" * (
                "Authorization" not in self.session.headers
            )
            return BrokenError(f"{self.place}: GitHub's rate limit holds until {lifts:%H:%M} UTC. {advice}.")
        if status in (404, 410):
            advice = "Check the address; for a private repository, set GITHUB_TOKEN."
            return ConfigError(f"{self.place}: there is no such issue. {advice}")
        if status in (401, 403):
            return ConfigError(f"{self.place}: GitHub refused access ({status}). Check GITHUB_TOKEN.")
        return BrokenError(f"{self.place}: GitHub answered {status}. Run again later.")

    def comments(self, url: str | None) -> Iterator[_Comment]:
        for _ in range(MAX_PAGES):
            if url is None:
                return
            body, url = self.get(url)
            yield from TypeAdapter(list[_Comment]).validate_json(body)


def _wait_for(response: requests.Response, body: bytes) -> float | None:
    """In the order that GitHub documents. None where asking again would not help."""
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if response.status_code >= 500:
        return 1
    if response.status_code not in (403, 429):
        return None
    if after.isdigit():
        return int(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        return max(0, int(reset) - time.time()) + 1
    return 60 if response.status_code == 429 or b"rate limit" in body else None


def _locate(url: str) -> tuple[str, bool]:
    """The issue's address in the API, and whether that is the server that the user's token is for."""
    found = ADDRESS.fullmatch(url)
    if not found:
        example = "https://github.com/OWNER/REPO/issues/1"
        shown = re.sub(r"//[^/]*@", "//****@", url)
        raise ConfigError(f"{shown}: is not a GitHub issue. Write {example}, or save the report to a file.")
    scheme, host, root, is_api, repository, number = found.groups()
    own = (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")
    site, own_host = host.lower().removeprefix("www."), urlsplit(own).netloc
    if site == "github.com":  # in a job on an Enterprise server, GITHUB_API_URL names that server
        api = PUBLIC_API
    elif site in (own_host, own_host.removeprefix("api.")):
        api = own
    else:
        api = f"{scheme}://{host}{root if is_api else '/api/v3'}"
    return f"{api}/repos/{repository}/issues/{number}", api == own


def repository_of(url: str) -> str | None:
    """The address that an issue's repository is cloned from. None if the report is not an issue."""
    if not (found := ADDRESS.fullmatch(url)):
        return None
    scheme, host, _, _, repository, _ = found.groups()
    site = "github.com" if host.lower() in ("api.github.com", "www.github.com") else host
    return f"{scheme}://{site}/{repository}.git"


def read_issue(url: str, monitor: Monitor) -> Report:
    address, takes_token = _locate(url)
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ConfigError("GITHUB_TOKEN holds a space or an odd character. Set it again.")
    try:
        with requests.Session() as session, monitor.step(f"read {url}"):
            session.verify = str(certificates())
            session.headers["Accept"] = "application/vnd.github+json"
            if token and takes_token:
                session.headers["Authorization"] = f"Bearer {token}"
            client = _Client(url, session, monitor)
            issue = _Issue.model_validate_json(client.get(address)[0])
            posts = [Post(f"# {issue.title}\n\n{issue.body or ''}")]
            size = len(posts[0].text.encode())
            # GitHub redirects an issue that was transferred, but not its comments.
            is_here = _origin(issue.comments_url) == _origin(address)
            comments = issue.comments_url if is_here else f"{address}/comments"
            for comment in client.comments(f"{comments}?per_page=100"):
                if comment.body and not (comment.user and comment.user.type == "Bot"):
                    posts.append(Post(comment.body, bool(issue.user) and comment.user == issue.user))
                    size += len(comment.body.encode())
                if size > MAX_BYTES:
                    break
    except ValidationError as error:
        raise BrokenError(
            f"{url}: the answer is not GitHub's. Check the address and GITHUB_API_URL."
        ) from error
    except (OSError, HTTPError) as error:
        raise BrokenError(f"{url}: could not be fetched: {error}\nOr save the report to a file.") from error
    if size > MAX_BYTES:
        raise too_large(url)
    return Report.of(url, posts, issue.created_at, url)

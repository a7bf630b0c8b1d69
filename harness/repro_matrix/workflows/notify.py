"""`repro notify`: one GitHub issue is open while the runs fail, and hears of each change."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.issue.text.github import PUBLIC_API
from repro_matrix.packages.network import certificates
from repro_matrix.reports import tracker
from repro_matrix.reports.results_file import read_report

Action = Literal["opened", "updated", "reopened", "closed", "none"]
TIMEOUT = 60
REMEDIES = {
    401: "Check GITHUB_TOKEN.",
    403: "Give the job the permission `issues: write`, or try again if a rate limit was reached.",
    404: "Check GITHUB_REPOSITORY, and that the token may see it.",
    410: "Turn the repository's issues on, or remove this step.",
}


class Issue(BaseModel):
    number: int
    html_url: str
    state: str
    body: str | None = None
    labels: list[object] = []
    pull_request: object = None


@dataclass(frozen=True)
class Notice:
    action: Action
    issue: Issue | None


class _Issues:
    """The issues of the repository that GitHub Actions' variables name."""

    def __init__(self, session: requests.Session) -> None:
        repository = os.environ.get("GITHUB_REPOSITORY", "")
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repository):
            raise ConfigError("GITHUB_REPOSITORY does not name a repository. Set it to OWNER/NAME.")
        if not re.fullmatch(r"[!-~]+", token):
            raise ConfigError("GITHUB_TOKEN holds no token. Set it to one that may write issues.")
        api = (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")
        self._session, self._address, self._token = session, f"{api}/repos/{repository}/issues", token

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Given as `auth`, since a login in netrc would replace a plain header."""
        request.headers.update(
            {"Authorization": f"Bearer {self._token}", "Accept": "application/vnd.github+json"}
        )
        return request

    def _ask(
        self, method: str, path: str, fields: object = None, query: dict[str, str] | None = None
    ) -> bytes:
        address = self._address + path
        try:
            answer = self._session.request(
                method,
                address,
                params=query,
                json=fields,
                auth=self._sign,
                timeout=TIMEOUT,
                verify=str(certificates()),
                allow_redirects=False,  # following one may turn a write into a read, which then succeeds
            )
        except OSError as error:
            raise BrokenError(f"{address}: could not be reached: {error}") from error
        if answer.status_code >= 300:
            remedy = REMEDIES.get(answer.status_code, "Check GITHUB_REPOSITORY, or try again later.")
            raise BrokenError(f"{address}: GitHub answered {answer.status_code} {answer.reason}. {remedy}")
        return answer.content

    def ours(self, label: str) -> Issue | None:
        """The newest with our mark and the label. A stranger can copy the mark, but cannot set a label."""
        found = self._ask("GET", "", query={"labels": label, "state": "all", "per_page": "100"})
        issues = TypeAdapter(list[Issue]).validate_json(found)
        return next((i for i in issues if not i.pull_request and tracker.state_in(i.body or "")), None)

    def create(self, title: str, body: str, label: str) -> Issue:
        issue = Issue.model_validate_json(
            self._ask("POST", "", {"title": title, "body": body, "labels": [label]})
        )
        if not issue.labels:
            raise BrokenError(
                f"{issue.html_url} was opened, but the token may not label it, so it cannot be found. "
                f"Give it the label '{label}' by hand."
            )
        return issue

    def update(self, issue: Issue, title: str, body: str, state: str) -> Issue:
        """The comment is what notifies people. It goes first, since the body records that they were told."""
        self._ask("POST", f"/{issue.number}/comments", {"body": body})
        fields = {"title": title, "body": body, "state": state}
        return Issue.model_validate_json(self._ask("PATCH", f"/{issue.number}", fields))


def _link_to_run() -> str:
    server, repository, run = (os.environ.get(f"GITHUB_{n}") for n in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    return f"{server}/{repository}/actions/runs/{run}" if server and run else ""


def notify(source: Path, label: str) -> Notice:
    if not label.strip() or "," in label:
        raise ConfigError(f"--label '{label}': give the name of one label, with no comma in it.")
    run = read_report(source)
    if run.shard:
        raise ConfigError(f"{source}: is one shard of a run. Merge them all with `repro report --json FILE`.")
    title, body, state = tracker.title(run), tracker.body(run, _link_to_run()), tracker.state_of(run)
    try:
        with requests.Session() as session:
            issues = _Issues(session)
            issue = issues.ours(label)
            if state == (tracker.state_in(issue.body or "") if issue else tracker.GREEN):
                return Notice("none", issue)
            if issue is None:
                return Notice("opened", issues.create(title, body, label))
            if state == tracker.GREEN:
                return Notice("closed", issues.update(issue, title, body, "closed"))
            action: Action = "updated" if issue.state == "open" else "reopened"
            return Notice(action, issues.update(issue, title, body, "open"))
    except ValidationError as error:
        raise BrokenError("the server's answer is not GitHub's. Check GITHUB_API_URL.") from error

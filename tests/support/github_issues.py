"""A local server that keeps one repository's issues, as GitHub's REST API does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

ROOT = "/repos/owner/project/issues"
MAX_BODY = 65_536


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, document = self.server.answer(self.command, urlsplit(self.path), self.headers, fields)
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


class LocalIssues(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issues, self.refusals = [], {}
        self.env = {
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_REPOSITORY": "owner/project",
            "GITHUB_TOKEN": "job-token",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add(self, **fields):
        number = len(self.issues) + 1
        issue = {"number": number, "html_url": f"issues/{number}", "state": "open", "labels": [], "said": []}
        self.issues.append(issue | fields)
        return self.issues[-1]

    def answer(self, method, address, headers, fields):
        if headers["Authorization"] != "Bearer job-token":
            return 401, {}
        if method in self.refusals:
            return self.refusals[method], {}
        if len(fields.get("body", "")) > MAX_BODY or len(fields.get("title", "")) > 256:
            return 422, {}
        match method, address.path.removeprefix(ROOT).split("/"):
            case "GET", [""]:
                query = {"state": ["open"]} | parse_qs(address.query)
                labelled = [issue for issue in self.issues[::-1] if query["labels"][0] in issue["labels"]]
                return 200, [issue for issue in labelled if query["state"][0] in ("all", issue["state"])]
            case "POST", [""]:
                return 201, self.add(**fields)
            case "POST", ["", number, "comments"]:
                self.issues[int(number) - 1]["said"].append(fields["body"])
                return 201, {}
            case "PATCH", ["", number]:
                self.issues[int(number) - 1].update(fields)
                return 200, self.issues[int(number) - 1]
        return 404, {}

import os
import re
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest
from markdown_it import MarkdownIt

from lazarus_tasks.notify.channels import Undelivered, deliver
from tests.support import tool
from tests.system.notify.conftest import LINK, MARKUP, notice


class Repository:
    """The part of GitHub's REST API that the channel uses."""

    def __init__(self):
        self.issues, self.labels, self.private = [], {"lazarus", "auto-heal"}, True

    def __call__(self, request):
        if "dummy" not in request.headers.get("Authorization", ""):
            return 401, {}, {"message": "Bad credentials"}
        url = urlsplit(request.path)
        match request.method, url.path.removeprefix("/repos/o/r").split("/")[1:]:
            case "GET", []:
                return 200, {}, {"private": self.private}
            case "GET", ["issues"]:
                query = {key: values[0] for key, values in parse_qs(url.query).items()}
                found = [issue for issue in self.issues[::-1] if issue["state"] == query["state"]]
                size = int(query["per_page"])
                return 200, {}, found[(int(query["page"]) - 1) * size :][:size]
            case "POST", ["issues"]:
                issue = request.json
                too_long = len(issue["title"]) > 256 or len(issue["body"]) > 65_536
                if too_long or set(issue.get("labels", ())) - self.labels:
                    return 422, {}, {"message": "Validation Failed"}
                return 201, {}, self.add(**issue)
            case "POST", ["issues", number, "comments"]:
                issue = self.issues[int(number) - 1]
                if issue.get("locked"):
                    return 403, {}, {"message": "Issue is locked"}
                issue["said"].append(request.json["body"])
                return 201, {}, {}
        return 404, {}, {"message": "Not Found"}

    def add(self, **issue):
        self.issues.append({"number": len(self.issues) + 1, "state": "open", "said": [], **issue})
        return self.issues[-1]


@pytest.fixture
def repository(server):
    server.answer = Repository()
    return server.answer


@pytest.fixture(params=["token", "gh"])
def github(request, server, channel, tmp_path):
    keys = {"repo": "o/r", "assignees": ["ops"]}
    if request.param == "token":
        yield channel("github_issues", **keys, token="dummy", apiUrl=f"http://{server.host}/")
        return
    # gh speaks plain HTTP to this one host, so the stand-in can be its proxy.
    environment = {
        "PATH": str(Path(tool("gh")).parent),
        "HOME": str(tmp_path),
        "GH_HOST": "github.localhost",
        "GH_TOKEN": "dummy",
        "GH_NO_UPDATE_NOTIFIER": "1",
        "GH_TELEMETRY": "false",
        "CLICOLOR_FORCE": "1",
        "HTTP_PROXY": f"http://{server.host}",
        "HTTPS_PROXY": f"http://{server.host}",
    }
    with mock.patch.dict(os.environ, environment, clear=True):
        yield channel("github_issues", **keys)


def test_one_issue_an_incident(repository, github):
    deliver(github, notice())
    for _ in range(120):
        repository.add(title="someone else's", body=None)
    deliver(github, notice("all_clear", title="checkout is back"))
    deliver(github, notice("all_clear", incident_id="never paged"))
    deliver(github, notice(incident_id="I2"))
    first, second = (issue for issue in repository.issues if issue["body"])
    assert (first["title"], first["labels"]) == ("checkout is down", ["lazarus", "auto-heal"])
    assert ["checkout is back" in comment for comment in first["said"]] == [True]
    assert not second["said"]


@pytest.mark.parametrize("change", [{"state": "closed"}, {"locked": True}])
def test_one_issue_a_script_while_it_takes_comments(repository, github, change):
    data = {"success": False, "script": {"path": "/jobs/sync.py"}}
    failed = notice("healing_complete", incident_id=None, link=None, data=data)
    deliver(github, failed)
    deliver(github, failed.model_copy(update={"title": "another error"}))
    repository.issues[0] |= change
    deliver(github, failed)
    assert [len(issue["said"]) for issue in repository.issues] == [1, 0]


def test_a_page_survives_an_unknown_label_markup_and_its_size(repository, github):
    repository.labels.clear()
    deliver(github, notice(title=MARKUP * 9, body=MARKUP * 900))
    [issue] = repository.issues
    assert issue["assignees"] == ["ops"] and issue["body"].endswith(f"<{LINK}>")
    assert re.findall(r"<(\w+)", MarkdownIt().render(issue["body"])) == ["pre", "code", "p", "a"]
    assert "@octocat" not in issue["title"] + issue["body"]


def test_the_public_gets_no_link(repository, github):
    repository.private = False
    deliver(github, notice("approval_required"))
    assert "signature" not in repository.issues[0]["body"]


def test_a_rate_limit_says_how_long_to_wait(server, github):
    server.answer = lambda _: (403, {"Retry-After": "60"}, {"message": "secondary rate limit"})
    with pytest.raises(Undelivered, match="403") as caught:
        deliver(github, notice())
    assert caught.value.retry_after == 60


@pytest.mark.parametrize("status", [403, 429])
def test_a_limit_that_names_no_time_gets_one_post_and_a_minute(server, repository, github, status):
    limit = status, {}, {"message": "You have exceeded a secondary rate limit."}
    server.answer = lambda request: limit if request.method == "POST" else repository(request)
    with pytest.raises(Undelivered, match="rate limit") as caught:
        deliver(github, notice())
    assert caught.value.retry_after == 60
    assert [request.method for request in server.requests].count("POST") == 1


def test_with_neither_token_nor_gh(channel, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Undelivered, match="set `token`, or install gh"):
        deliver(channel("github_issues", repo="o/r", token="${NEVER_SET}"), notice())

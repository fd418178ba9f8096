"""GitHub Issues: one issue for a fault, and a comment for each later notice."""

import json
from hashlib import sha256
from typing import Any

from lazarus_tasks import process
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.failure import TIMEOUT, Undelivered
from lazarus_tasks.notify.http import LONGEST_ANSWER, Answer, request
from lazarus_tasks.notify.text import code_block, compose, defused, fit, link_of, one_line
from lazarus_tasks.settings.notifications import GitHubIssues, is_set

TITLE_LIMIT = 256
BODY_LIMIT = 65_536
_PAGE, _PAGES = 100, 5
# What GitHub asks for when a secondary limit names no time.
_RATE_LIMIT_WAIT = 60.0


def send(channel: GitHubIssues, notice: Notice) -> None:
    marker = f"<!-- lazarus:{sha256(ascii(_fault(notice)).encode()).hexdigest()[:24]} -->"
    number = _open_issue(channel, marker)
    if number is None and _is_good_news(notice):
        return
    link = link_of(notice) if notice.link and _is_private(channel) else ""
    text = f"{one_line(notice.title)}\n\n{notice.body}"
    body = compose(marker, text, link and f"<{link}>", BODY_LIMIT, code_block)
    if number is not None:
        answer = _call(channel, "POST", f"/issues/{number}/comments", {"body": body})
        if answer.ok:
            return
        # An issue that was locked or deleted meanwhile must not swallow the page.
        if answer.status not in (403, 404, 410):
            raise _refusal(answer)
        if _is_good_news(notice):
            return
    title = fit(one_line(notice.title), TITLE_LIMIT, defused) or notice.kind.value
    issue = {"title": title, "body": body}
    extras = {
        "labels": list(filter(is_set, channel.labels)),
        "assignees": list(filter(is_set, channel.assignees)),
    }
    answer = _call(channel, "POST", "/issues", issue | extras)
    # Nor must a label or an assignee that GitHub does not know. Drop as little as will do.
    for kept in ({"assignees": extras["assignees"]}, {"labels": extras["labels"]}, {}):
        if answer.status in (403, 422):
            answer = _call(channel, "POST", "/issues", issue | kept)
    if not answer.ok:
        raise _refusal(answer)


def _fault(notice: Notice) -> object:
    if notice.incident_id:
        return notice.incident_id
    if script := notice.data.get("script"):
        return script.get("path", script) if isinstance(script, dict) else script
    is_summary = notice.kind is NoticeKind.DIGEST or "folded" in notice.data
    return notice.kind.value, "" if is_summary else notice.title


def _is_good_news(notice: Notice) -> bool:
    if notice.kind is NoticeKind.HEALING_COMPLETE:
        return bool(notice.data.get("success"))
    return notice.kind in (NoticeKind.ALL_CLEAR, NoticeKind.HEALED)


def _open_issue(channel: GitHubIssues, marker: str) -> int | None:
    """By listing, since GitHub's search finds a new issue only after a while."""
    for page in range(1, _PAGES + 1):
        answer = _call(
            channel, "GET", f"/issues?state=open&sort=updated&per_page={_PAGE}&page={page}"
        )
        if not answer.ok:
            raise _refusal(answer)
        if not isinstance(issues := answer.json(), list):
            raise Undelivered("the answer was not a list of issues; check apiUrl")
        for issue in issues:
            if (issue.get("body") or "").startswith(marker) and "pull_request" not in issue:
                return int(issue["number"])
        if len(issues) < _PAGE:
            break
    return None


def _is_private(channel: GitHubIssues) -> bool:
    """Whoever holds an approval's link can decide, so the public gets none."""
    repository = _call(channel, "GET", "").json()
    return isinstance(repository, dict) and repository.get("private") is True


def _refusal(answer: Answer) -> Undelivered:
    return answer.refusal(check="repo, and that the token may read and write its issues")


def _call(channel: GitHubIssues, method: str, path: str, body: Any = None) -> Answer:
    """A rate limit ends the try at once, since GitHub bans those who keep asking."""
    answer = _request(channel, method, path, body)
    if answer.status in (403, 429):
        wait = answer.retry_after()
        if wait is not None or answer.status == 429 or "rate limit" in answer.text.lower():
            problem = f"answered {answer.status} for a rate limit; it may take a later try"
            raise Undelivered(problem, _RATE_LIMIT_WAIT if wait is None else wait)
    return answer


def _request(channel: GitHubIssues, method: str, path: str, body: Any) -> Answer:
    path = f"repos/{channel.repo}{path}"
    api = channel.api_url.rstrip("/")
    if not is_set(channel.token):
        return _call_by_gh(method, f"{api}/{path}" if api else path, body)
    headers = {"Authorization": f"Bearer {channel.token}", "Accept": "application/vnd.github+json"}
    return request(method, f"{api or 'https://api.github.com'}/{path}", body, headers=headers)


def _call_by_gh(method: str, path: str, body: Any) -> Answer:
    done = process.run(
        ["gh", "api", "--include", "--method", method, path, *(["--input", "-"] if body else [])],
        timeout=TIMEOUT,
        stdin=json.dumps(body).encode() if body else b"",
        # Either of these would colour the answer.
        env=process.child_environment({"CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""}),
        keep=LONGEST_ANSWER,
    )
    head, _, text = done.stdout.replace("\r\n", "\n").partition("\n\n")
    if not head.startswith("HTTP/"):
        raise Undelivered(f"gh {done.summary()}; set `token`, or install gh and sign in with it")
    status, *lines = head.splitlines()
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    return Answer(int(status.split()[1]), headers, text)

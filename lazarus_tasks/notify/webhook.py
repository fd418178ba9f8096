"""A notice as JSON, for programs."""

from typing import Any

from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.http import encode, request
from lazarus_tasks.notify.text import fit, one_line
from lazarus_tasks.settings.notifications import MANUAL_REQUIRED, Webhook


def send(channel: Webhook, notice: Notice) -> None:
    body = _body(notice)
    headers = {"X-Lazarus-Notice": notice.id, **channel.headers}
    if channel.method == "GET":
        query = {key: v if isinstance(v, str) else encode(v) for key, v in body.items()}
        answer = request("GET", channel.url, headers=headers, query=query)
    else:
        answer = request(channel.method, channel.url, body, headers=headers)
    if not answer.ok:
        raise answer.refusal()


def _body(notice: Notice) -> dict[str, Any]:
    if notice.kind is NoticeKind.HEALING_COMPLETE and "script" in notice.data:
        keys = ("success", "script", "result", "execution", "attempts")
        return {"event": notice.kind.value} | {key: notice.data.get(key) for key in keys}
    return {
        "event": "manual_required" if notice.kind in MANUAL_REQUIRED else notice.kind.value,
        "kind": notice.kind.value,
        "id": notice.id,
        "at": notice.at.isoformat().replace("+00:00", "Z"),
        "title": fit(notice.title, 500, one_line),
        "body": fit(notice.body, 32_000),
        "incidentId": notice.incident_id,
        "actionId": notice.action_id,
        "link": notice.link,
        "data": notice.data,
    }

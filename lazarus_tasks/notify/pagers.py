"""PagerDuty and Opsgenie: one alert an outage, which reminders update and its end resolves."""

from urllib.parse import quote

from lazarus_tasks.model.enums import PAGES, NoticeKind, Severity
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.http import request
from lazarus_tasks.notify.text import compose, fit, inert, link_of, one_line
from lazarus_tasks.settings.notifications import Opsgenie, PagerDuty

SUMMARY_LIMIT = 1024
MESSAGE_LIMIT = 130
DETAILS_LIMIT = 15_000
_PRIORITIES = {"critical": "P1", "error": "P2", "info": "P5"}
_FACTS = ("outageId", "target", "team", "environment", "type", "severity")


def key_of(notice: Notice) -> str:
    return f"lazarus-{notice.data.get('alertKey') or notice.data.get('outageId') or notice.id}"


def is_over(notice: Notice) -> bool:
    return notice.kind is NoticeKind.ALL_CLEAR or bool(notice.data.get("over"))


def send_to_pagerduty(channel: PagerDuty, notice: Notice) -> None:
    event: dict[str, object] = {
        "routing_key": channel.routing_key,
        "dedup_key": key_of(notice),
        "event_action": "resolve" if is_over(notice) else "trigger",
    }
    if not is_over(notice):
        event["client"] = "Lazarus"
        event["payload"] = {
            "summary": _headline(notice, SUMMARY_LIMIT),
            "source": _source(notice),
            "severity": _urgency(notice),
            "timestamp": notice.at.isoformat(),
            "custom_details": {"details": fit(notice.body, DETAILS_LIMIT), **_facts(notice)},
        }
        if link := link_of(notice):
            event["links"] = [{"href": link, "text": "Open in Lazarus"}]
    answer = request("POST", f"{channel.api_url.rstrip('/')}/v2/enqueue", event)
    if not answer.ok:
        raise answer.refusal(check="routingKey, which is an Events API v2 integration's key")


def send_to_opsgenie(channel: Opsgenie, notice: Notice) -> None:
    alerts = f"{channel.api_url.rstrip('/')}/v2/alerts"
    if not is_over(notice):
        alert = {
            **_opsgenie_text(notice),
            "alias": key_of(notice),
            "source": "Lazarus",
            "entity": _source(notice),
            "priority": _PRIORITIES[_urgency(notice)],
            "details": _facts(notice),
        }
        _call_opsgenie("POST", alerts, channel.api_key, alert)
    follow_up_in_opsgenie(alerts, channel.api_key, notice)


def follow_up_in_opsgenie(alerts: str, api_key: str, notice: Notice) -> None:
    """An alert that is created again only has its count raised, so the rest is set apart."""
    changes: dict[str, str] = {}
    alert = f"{alerts}/{quote(key_of(notice), safe='')}"
    if is_over(notice):
        closing = {"source": "Lazarus", "note": _headline(notice, SUMMARY_LIMIT)}
        _call_opsgenie("POST", f"{alert}/close?identifierType=alias", api_key, closing)
    elif notice.kind is NoticeKind.EMERGENCY:
        changes = _opsgenie_text(notice) | {"priority": _PRIORITIES["critical"]}
    elif notice.data.get("reminder"):
        changes = _opsgenie_text(notice)
    for field, value in changes.items():
        _call_opsgenie("PUT", f"{alert}/{field}?identifierType=alias", api_key, {field: value})


def _call_opsgenie(method: str, url: str, api_key: str, body: object) -> None:
    answer = request(method, url, body, headers={"Authorization": f"GenieKey {api_key}"})
    # An alert that someone has deleted needs neither closing nor updating.
    if not answer.ok and not (answer.status == 404 and url.endswith("=alias")):
        raise answer.refusal(check="the key, which is an API integration's, and its region")


def _opsgenie_text(notice: Notice) -> dict[str, str]:
    """Opsgenie reads HTML in both."""
    return {
        "message": fit(_headline(notice, SUMMARY_LIMIT), MESSAGE_LIMIT, inert),
        "description": compose("", notice.body, link_of(notice), DETAILS_LIMIT, inert),
    }


def _headline(notice: Notice, limit: int) -> str:
    return fit(notice.title, limit, one_line) or notice.kind.value


def _source(notice: Notice) -> str:
    where = notice.data.get("target") or notice.data.get("component") or ""
    return fit(str(where), 255, one_line) or "Lazarus"


def _urgency(notice: Notice) -> str:
    """A page is never below `error`: by default, PagerDuty wakes nobody for less."""
    if notice.kind is NoticeKind.EMERGENCY or notice.data.get("severity") == Severity.CRITICAL:
        return "critical" if notice.kind in PAGES else "info"
    return "error" if notice.kind in PAGES or notice.kind is NoticeKind.SYSTEM else "info"


def _facts(notice: Notice) -> dict[str, str]:
    return {key: fit(str(v), 255, inert) for key in _FACTS if (v := notice.data.get(key))}

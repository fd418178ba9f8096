"""The words of a notice: what broke, what Lazarus did, and what it wants."""

import shlex
from datetime import timedelta
from typing import Any

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import PAGES, IncidentStatus, NoticeKind
from lazarus_tasks.model.incident import Entry, Incident
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.text import short

ASKS = frozenset({NoticeKind.APPROVAL_REQUIRED, NoticeKind.GUARDED})
_ATTEMPTS_SHOWN = 3
_NEXT = "\nNext: "


def untold(incident: Incident) -> list[Notice]:
    entries = list(enumerate(incident.timeline))[incident.told :]
    return [notice_of(incident, number, entry) for number, entry in entries if entry.notice]


def as_of_now(notice: Notice, still_open: set[str]) -> Notice | None:
    """A notice that had to wait must not ask for what is no longer wanted."""
    if "folded" in notice.data or "overtaken" in notice.data:
        return notice
    if notice.kind in ASKS and notice.action_id not in still_open:
        if notice.kind is NoticeKind.APPROVAL_REQUIRED:
            return None
        data = notice.data
        return _overtaken(notice, f"No longer counting down: {data['action']} on {data['target']}")
    if notice.kind in PAGES - {NoticeKind.EMERGENCY} and notice.incident_id not in still_open:
        return _overtaken(notice, f"Since resolved: {notice.title}")
    return notice


def digest(lesser: dict[str, Any], period: timedelta) -> tuple[str, str]:
    """A title and a body for the errors that paged nobody."""
    total, top = lesser["incidents"], lesser["top"]
    lines = [
        f"- {row['count']:,}× {short(row['component'], 60)}: {short(row['message'])} ({row['id']})"
        for row in top
    ]
    lines += [f"… and {total - len(top):,} more."] if total > len(top) else []
    head = "They are unknown or not serious, so nothing was touched and nobody was paged."
    return (
        f"{total:,} lesser error{'s' * (total != 1)} in the last {spell(period)}",
        "\n".join([head, *lines, "Next: `lazarus why INCIDENT`, or give one a signature."]),
    )


def _overtaken(notice: Notice, title: str) -> Notice:
    wish = f"this notice was overtaken; `lazarus why {notice.incident_id}` says by what."
    body = notice.body.rpartition(_NEXT)[0] + _NEXT + wish
    data = notice.data | {"overtaken": True}
    return notice.model_copy(update={"title": title, "body": body, "data": data})


def notice_of(incident: Incident, number: int, entry: Entry) -> Notice:
    assert entry.notice
    action = incident.action(entry.action_id) if entry.action_id else None
    tried = [e.text for e in incident.timeline[:number] if e.kind == "attempt"]
    symptom = incident.symptom
    count = max(incident.count, sum(each.count for each in incident.symptoms))
    reports = f"{count:,} report{'s' * (count != 1)}"
    began = min([incident.first_seen, *(each.since for each in incident.symptoms if each.count)])
    since = f"{began:%Y-%m-%d %H:%M:%S} UTC"
    lines = [
        f"Broke: {short(symptom.message, 300)}",
        f"  {symptom.type}, {symptom.severity}, from {short(incident.component)}; "
        f"{reports} since {since}",
        *(f"Did: {short(text, 200)}" for text in tried[-_ATTEMPTS_SHOWN:] or ["nothing so far"]),
        f"Now: {short(entry.text, 1000)}{f' ({entry.actor})' if entry.actor else ''}",
    ]
    if action and entry.kind in ("reminded", "overdue"):
        lines.append(f"Plan: {short(', then '.join(action.plan), 1000)}")
    wish, commands = _wish(incident, entry, action)
    ending = "".join(f"\n  lazarus {command}" for command in (*commands, f"why {incident.id}"))
    return Notice(
        id=f"{incident.id}-{number + incident.dropped_entries}",
        kind=entry.notice,
        at=entry.at,
        title=f"{_headline(incident, entry, action)}: {short(symptom.message)}",
        body="\n".join(lines) + _NEXT + wish + ending,
        incident_id=incident.id,
        action_id=entry.action_id,
        data={
            "outageId": incident.outage_id,
            "reminder": entry.reminder,
            "component": incident.component,
            "target": incident.target,
            "environment": incident.environment,
            "type": symptom.type.value,
            "severity": symptom.severity.value,
            "count": incident.count,
            "findings": incident.findings,
            "action": action and action.type,
            "safety": action and action.safety.value,
            "plan": action.plan if action else [],
        },
    )


def _headline(incident: Incident, entry: Entry, action: Action | None) -> str:
    where, remedy = short(incident.target or incident.component, 60), action and action.type
    if entry.kind == "relapsed":
        return f"{where} failed again after {remedy}"
    if entry.kind == "filed":
        return f"A bug in {where} is reported to Forgewright"
    headline = {
        NoticeKind.EMERGENCY: f"Emergency on {where}",
        NoticeKind.APPROVAL_REQUIRED: f"Approve {remedy} on {where}",
        NoticeKind.ESCALATED: f"{where} needs a person",
        NoticeKind.GUARDED: f"{remedy} on {where} runs unless you object",
        NoticeKind.ALL_CLEAR: f"All clear on {where}",
        NoticeKind.HEALED: f"{where} is healed",
        NoticeKind.DEMOTED: f"{remedy} on {where} is no longer AUTO",
        NoticeKind.DIGEST: f"Errors from {where} are surging",
    }.get(entry.notice or NoticeKind.SYSTEM, where)
    if entry.kind == "resolved" and incident.resolution not in ("verified", "unverified", None):
        return f"{where} needs no remedy after all"
    if entry.kind == "resolved" and incident.resolution == "unverified":
        return f"{where} had its remedy, unverified"
    if entry.kind == "resolved" and any(other.kind == "filed" for other in incident.timeline[-2:]):
        return f"{where} is left to Forgewright"
    if entry.reminder:
        return f"{'Reminder' if entry.kind == 'reminded' else 'Update'}. {headline}"
    return headline


def _what_is_left(incident: Incident) -> str:
    if at := incident.retry_at:
        return f"Unless you acknowledge it, Lazarus tries again at {at:%H:%M:%S} UTC."
    if incident.target and incident.reason is Reason.NO_REMEDY:
        return "Lazarus does no more, unless further errors show a fault that it has a remedy for."
    return "Lazarus does no more."


def _wish(incident: Incident, entry: Entry, action: Action | None) -> tuple[str, list[str]]:
    if action and entry.notice is NoticeKind.APPROVAL_REQUIRED:
        return "decide. Nothing runs until you do.", [f"approve {action.id}", f"reject {action.id}"]
    if action and entry.notice is NoticeKind.GUARDED:
        commands = [f"reject {action.id}", f"delay {action.id} --for 10m"]
        return "nothing, unless you want to stop it.", commands
    if entry.notice is NoticeKind.EMERGENCY:
        halted = list(dict.fromkeys(incident.halts))[:5]
        resume = [f"resume {shlex.quote(name)}" for name in halted]
        return "find the cause; what is halted stays so.", [f"ack {incident.id}", *resume]
    if entry.notice is NoticeKind.ESCALATED:
        if incident.status is not IncidentStatus.ESCALATED:
            return "have a look. Lazarus goes on with its ladder.", [f"ack {incident.id}"]
        acts = ("ack", "retry", "resolve") if incident.remedy else ("ack", "resolve")
        return f"take over. {_what_is_left(incident)}", [f"{act} {incident.id}" for act in acts]
    if entry.kind == "filed":
        return "see that it is fixed. Lazarus has changed no decision.", []
    if entry.notice is NoticeKind.DEMOTED:
        return "mend the remedy, then restore it.", [f"reset {shlex.quote(incident.target or '')}"]
    return "nothing is needed.", []

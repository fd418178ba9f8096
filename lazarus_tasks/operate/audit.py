"""Operators' acts as sentences, with names in place of ids."""

import re
from typing import Any

from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.documents import Page

Json = dict[str, Any]

# By act: the words before the subject, and those before the detail. None leaves the detail out.
_ON_INCIDENTS = {
    "approve": ("approved", ": "),
    "reject": ("rejected", ": "),
    "modify": ("replaced", ", with "),
    "delay": ("delayed", " by "),
    "rollback": ("asked to roll back", ": "),
    "acknowledge": ("acknowledged", ": "),
    "mute": ("muted", " for "),
    "resolve": ("resolved", ": "),
    "retry": ("retried", ": "),
}
_ON_TARGETS = {
    "hold": ("put a hold on", " "),
    "release": ("ended a hold on", None),
    "resume": ("resumed", ", which lifted "),
    "reset": ("reset the breakers and budget of", ": "),
    "test": ("tried a remedy on", ": "),
}
_OTHERS = {
    "pause": ("paused", ": "),
    "silence": ("silenced", " "),
    "unsilence": ("ended the silence of", None),
    "reload": ("reloaded", ": "),
}
_WORDS = _ON_INCIDENTS | _ON_TARGETS | _OTHERS


def page(services: Services, limit: int, after: str | None, target: str | None) -> Page[Json]:
    """`actor`, `verb`, `about` and `rest` make the sentence."""
    found = services.store.audit.page(limit, after, target)
    ids = [entry["subject"] for entry in found.items if entry["act"] in _ON_INCIDENTS]
    incidents = services.store.search.subjects(ids)
    items = [_worded(entry, incidents.get(entry["subject"])) for entry in found.items]
    for item in items:
        is_target = item["act"] in _ON_TARGETS and services.settings.target(item["subject"])
        item["target"] = item["subject"] if is_target else None
    return Page(items, found.next)


def _worded(entry: Json, incident: Json | None) -> Json:
    act, about, detail = entry["act"], entry["subject"], entry["detail"]
    verb, joint = _WORDS.get(act, (act, ": "))
    if act == "modify":
        detail = _choice(detail)
    if act == "mute" and detail == "0ms":
        verb, joint = "unmuted", None
    if incident:
        remedy = next((a["type"] for a in incident["actions"] if a["id"] == about), "the incident")
        about = f"{remedy} on {incident['target'] or incident['component']}"
    elif act in _ON_INCIDENTS:
        about = "an incident that is no longer kept"
    rest = f"{joint}{detail}" if detail and joint else ""
    return entry | {
        "verb": verb,
        "about": about,
        "rest": rest if rest.endswith((".", "!", "?")) else f"{rest}.",
        "incidentId": incident and incident["_id"],
    }


def _choice(detail: str) -> str:
    """It is stored as `2 {'depth': 'deep'}`, where either part may be missing."""
    rung, _, parameters = detail.partition("{")
    rung = f"rung {rung}" if rung.strip().isdecimal() else rung
    pairs = [f"{key}={value}" for key, value in re.findall(r"'(.*?)': '(.*?)'", parameters)]
    return " and ".join(filter(None, [rung.strip(), *pairs]))

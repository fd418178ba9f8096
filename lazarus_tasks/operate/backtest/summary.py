"""What a replay found, in bounded memory."""

from collections import Counter
from datetime import datetime
from typing import Any

from lazarus_tasks.model.batch import Group
from lazarus_tasks.model.enums import PAGES, ActionStatus, ActionType, ErrorType, Outcome
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action

Json = dict[str, Any]
_MOST_LISTED, _MOST_FAULTS, _TOP_FAULTS = 10_000, 2000, 10


class Summary:
    def __init__(self) -> None:
        self.events = self.timed = self.ignored = self.incidents = self.pages = 0
        self.first: datetime | None = None
        self.last: datetime | None = None
        self._lists: dict[str, list[Json]] = {"anomalies": [], "insanity": [], "actions": []}
        self._left_out: Counter[str] = Counter()
        self._statuses: Counter[str] = Counter()
        self._tally: Counter[tuple[str, str, str, str]] = Counter()
        self._faults: dict[str, Json] = {}

    def saw(self, now: datetime, timed: bool) -> None:
        self.events += 1
        self.first = now if self.first is None or (timed and not self.timed) else self.first
        self.timed += timed
        self.last = now

    def detected(self, group: Group, now: datetime) -> None:
        if group.surge and group.surge.onset:
            where = {"at": now, "component": group.event.component, "type": group.event.type}
            self._list(
                "anomalies", where | group.surge.model_dump(by_alias=True, exclude={"onset"})
            )

    def follow(self, incident: Incident) -> None:
        """Take in what is new in the timeline."""
        for entry in incident.timeline[incident.told :]:
            self.pages += entry.notice in PAGES and not entry.reminder
            if entry.text.startswith("INS-"):
                found = {"at": entry.at, "rule": entry.text[:7], "component": incident.component}
                self._list("insanity", found | {"text": entry.text})
        incident.told = len(incident.timeline)

    def close(self, incident: Incident) -> None:
        self.incidents += 1
        self._statuses[incident.status.value] += 1
        for action in incident.actions:
            self._note_action(incident, action)
        if incident.fingerprint not in self._faults and len(self._faults) >= _MOST_FAULTS:
            self._faults = {f["fingerprint"]: f for f in self._top(_MOST_FAULTS // 2)}
        fields = {"fingerprint", "component", "type", "target", "message"}
        blank = incident.model_dump(include=fields) | {"events": 0, "incidents": 0}
        fault = self._faults.setdefault(incident.fingerprint, blank)
        fault["events"] += incident.count
        fault["incidents"] += 1

    def as_json(self) -> Json:
        lists = {
            name: sorted(rows, key=lambda row: row["at"]) for name, rows in self._lists.items()
        }
        totals = [
            {"target": target, "type": kind, "safety": level, "result": result, "count": count}
            for (target, kind, level, result), count in sorted(self._tally.items())
        ]
        unknown = [f for f in self._top(_MOST_FAULTS) if f["type"] is ErrorType.UNKNOWN]
        return {
            "events": self.events,
            "untimed": self.events - self.timed,
            "ignored": self.ignored,
            "from": self.first if self.timed else None,
            "to": self.last if self.timed else None,
            "incidents": self.incidents,
            "incidentsByStatus": dict(self._statuses),
            "pages": self.pages,
            **lists,
            "leftOut": dict(self._left_out),
            "actionTotals": totals,
            "commonest": self._top(_TOP_FAULTS),
            "commonestUnknown": unknown[:_TOP_FAULTS],
        }

    def _note_action(self, incident: Incident, action: Action) -> None:
        """What was refused shows as the escalation that says why."""
        refused = action.status is ActionStatus.FAILED or action.outcome is Outcome.NOT_NEEDED
        if refused or (action.type == ActionType.ESCALATE and action.target is None):
            return
        result = _result(action)
        self._tally[action.target or "", action.type, action.safety, result] += 1
        row = {"at": action.created_at, "type": action.type, "safety": action.safety}
        row |= {"target": action.target, "result": result, "errorType": incident.type}
        self._list("actions", row | {"plan": action.plan, "reasons": action.reasons})

    def _list(self, name: str, row: Json) -> None:
        if len(self._lists[name]) < _MOST_LISTED:
            self._lists[name].append(row)
        else:
            self._left_out[name] += 1

    def _top(self, most: int) -> list[Json]:
        return sorted(self._faults.values(), key=lambda fault: -fault["events"])[:most]


def _result(action: Action) -> str:
    if action.type in (ActionType.ESCALATE, ActionType.HALT):
        return "pages a person" if action.type == ActionType.ESCALATE else "halts and pages"
    if action.status in (ActionStatus.COMPLETED, ActionStatus.RUNNING):
        return "runs after its countdown" if action.approved_by == "countdown" else "runs"
    if action.status is ActionStatus.OBSERVED:
        return "is only observed"
    return "is held back" if action.approved_by else "waits for approval"

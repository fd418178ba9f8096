"""Many notices as one."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.text import fit, one_line

LISTED_IDS = 500
# With the counts, this is within the smallest limit of the built-in channels, Discord's.
_LINES_SIZE = 1200
_BY_URGENCY = {
    NoticeKind.EMERGENCY: "emergency",
    NoticeKind.APPROVAL_REQUIRED: "awaiting approval",
    NoticeKind.ESCALATED: "escalated",
    NoticeKind.GUARDED: "counting down",
    NoticeKind.SYSTEM: "about Lazarus",
    NoticeKind.DEMOTED: "demoted",
    NoticeKind.HEALING_COMPLETE: "script repair",
    NoticeKind.DIGEST: "digest",
    NoticeKind.ALL_CLEAR: "all clear",
    NoticeKind.HEALED: "healed",
}
_RANK = {kind: rank for rank, kind in enumerate(_BY_URGENCY)}


def fold(notices: Sequence[Notice], now: datetime) -> Notice:
    """The most urgent first, and of its kind. The same notices always fold to the same id."""
    if not notices:
        raise ValueError("there are no notices to fold")
    if len(notices) == 1:
        return notices[0]
    ordered = sorted(
        notices, key=lambda n: (_RANK[n.kind], bool(n.data.get("success")), n.at, n.id)
    )
    first, total = ordered[0], len(ordered)
    kinds = Counter(notice.kind for notice in ordered)
    incidents = list(dict.fromkeys(n.incident_id for n in ordered if n.incident_id))
    lines, shown = _listing(ordered)
    if left_out := total - len(shown):
        lines.append(f"… and {left_out:,} more; `lazarus incidents` lists the incidents.")
    counts = ", ".join(f"{count:,} {_BY_URGENCY[kind]}" for kind, count in kinds.items())
    outages = {notice.data.get("outageId") for notice in ordered}
    data: dict[str, Any] = {
        "outageId": outages.pop() if len(outages) == 1 else None,
        "folded": total,
        "leftOut": left_out,
        "kinds": {kind.value: count for kind, count in kinds.items()},
        "incidentCount": len(incidents),
        "incidentIds": incidents[:LISTED_IDS],
        "notices": shown,
        "targets": _findings_by_target(ordered),
    }
    if first.kind is NoticeKind.HEALING_COMPLETE:
        data["success"] = bool(first.data.get("success"))
    return Notice(
        id="fold-" + sha256(" ".join(sorted(n.id for n in ordered)).encode()).hexdigest()[:26],
        kind=first.kind,
        at=now,
        title=f"{fit(first.title, 150, one_line)} (and {total - 1:,} more)",
        body="\n".join([f"{total:,} notices: {counts}.", *lines]),
        incident_id=first.incident_id if len({n.incident_id for n in ordered}) == 1 else None,
        link=first.link,
        data=data,
    )


def _findings_by_target(ordered: Sequence[Notice]) -> dict[str, list[str]]:
    """A receiver that routes by target, or by insanity rule, must be able to in a storm too."""
    found: dict[str, set[str]] = {}
    for notice in ordered:
        if target := notice.data.get("target"):
            found.setdefault(target, set()).update(notice.data.get("findings", ()))
    return {target: sorted(rules) for target, rules in list(found.items())[:LISTED_IDS]}


def _listing(ordered: Sequence[Notice]) -> tuple[list[str], list[dict[str, Any]]]:
    lines: list[str] = []
    shown: list[dict[str, Any]] = []
    room = _LINES_SIZE
    for notice in ordered:
        title = fit(notice.title, 120, one_line)
        rules = "".join(f" [{rule}]" for rule in notice.data.get("findings", ()))
        line = f"- {_BY_URGENCY[notice.kind]}: {title}{rules}{_handle(notice)}"
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
        shown.append(
            {
                "id": notice.id,
                "kind": notice.kind.value,
                "title": title,
                "incidentId": notice.incident_id,
                "outageId": notice.data.get("outageId"),
                "actionId": notice.action_id,
                "link": notice.link,
            }
        )
    return lines, shown


def _handle(notice: Notice) -> str:
    """The id that the next command takes, and the outage's if that is another."""
    outage = notice.data.get("outageId")
    if notice.action_id and notice.kind in (NoticeKind.APPROVAL_REQUIRED, NoticeKind.GUARDED):
        return f" (action {notice.action_id}{f', outage {outage}' if outage else ''})"
    other = f", outage {outage}" if outage not in (None, notice.incident_id) else ""
    return f" (incident {notice.incident_id}{other})" if notice.incident_id else ""

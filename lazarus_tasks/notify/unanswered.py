"""Whether a page still waits for a person."""

from datetime import datetime

from lazarus_tasks.model.enums import PAGES, ActionStatus, NoticeKind
from lazarus_tasks.model.incident import Incident


def waiting_page(incident: Incident) -> tuple[datetime, int] | None:
    """Since when nobody has answered, and where in the timeline the latest page is.

    Anything that a person does to the incident answers the pages before it.
    """
    pages: list[int] = []
    for number, entry in enumerate(incident.timeline):
        if entry.actor or entry.notice is NoticeKind.ALL_CLEAR:
            pages = []
        elif entry.notice in PAGES:
            pages.append(number)
    if not pages or not incident.is_open or incident.acknowledged_by:
        return None
    latest = incident.timeline[pages[-1]]
    if latest.notice is NoticeKind.APPROVAL_REQUIRED and not any(
        action.status is ActionStatus.AWAITING_APPROVAL and action.id == latest.action_id
        for action in incident.actions
    ):
        return None
    return incident.timeline[pages[0]].at, pages[-1]


def has_ended(incident: Incident) -> bool:
    """With no all-clear on its way, as when it ended while it was muted."""
    return not incident.untold and not incident.is_open and not incident.ends_at

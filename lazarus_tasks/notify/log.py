"""The log as a channel."""

import logging

from lazarus_tasks.model.enums import Severity
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.text import fit, link_of, one_line
from lazarus_tasks.settings.notifications import Log

logger = logging.getLogger(__name__)


def send(channel: Log, notice: Notice) -> None:
    # On one line, so that a report cannot pass for a record of its own.
    parts = (fit(notice.title, 500, one_line), fit(notice.body, 4000, one_line), _link(notice))
    logger.log(
        logging.getLevelNamesMapping()[channel.level or Severity.INFO],
        "%s: %s",
        notice.kind.value,
        " | ".join(filter(None, parts)),
        extra={"facts": {"incidentId": notice.incident_id, "actionId": notice.action_id}},
    )


def _link(notice: Notice) -> str:
    """Whoever holds a signed link can decide, and logs are read widely."""
    return "" if "/decide/" in (link := link_of(notice)) else link

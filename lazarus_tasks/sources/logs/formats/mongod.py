"""MongoDB's structured log, written since 4.4."""

from datetime import datetime
from typing import Any

from lazarus_tasks.sources.logs.formats.fields import text_of
from lazarus_tasks.sources.logs.levels import LETTERS
from lazarus_tasks.sources.logs.record import Record, joined
from lazarus_tasks.sources.logs.times import moment

# `msg` is a constant, such as "WiredTiger error message". What happened is in these attributes.
_DETAILS = ("error", "errmsg", "errMsg", "message", "reason", "status", "exception", "error_str")


def read(data: dict[str, Any], now: datetime) -> Record | None:
    if not (isinstance(time := data.get("t"), dict) and "s" in data and "msg" in data):
        return None
    attributes = data.get("attr")
    context = dict(attributes) if isinstance(attributes, dict) else {}
    message = text_of(data["msg"]).strip()
    for detail in _details(context):
        message = joined(message, detail)
    context |= {"logger": data.get("c"), "logId": data.get("id"), "thread": data.get("ctx")}
    severity = LETTERS.get(str(data["s"])[:1])
    return Record(message, severity, moment(time.get("$date"), now), context)


def _details(attributes: dict[str, Any]) -> list[str]:
    details = []
    for key in ("codeName", "msg", *_DETAILS):
        value = attributes.get(key)
        if isinstance(value, dict):
            details += _details(value)
        elif isinstance(value, str) and value.strip():
            details.append(value.strip())
    return details[:10]

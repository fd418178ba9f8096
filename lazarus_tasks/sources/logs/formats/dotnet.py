""".NET: Serilog's two JSON formats and the console logger of Microsoft.Extensions.Logging."""

import re
from datetime import datetime
from typing import Any

from lazarus_tasks.sources.logs.formats import fields
from lazarus_tasks.sources.logs.levels import LEVELS
from lazarus_tasks.sources.logs.record import MAX_MESSAGE, Record
from lazarus_tasks.sources.logs.times import TIME, moment

_CONSOLE = re.compile(
    rf"(?:\[?({TIME})\]? ?)?(trce|dbug|info|warn|fail|crit): "
    r"([^\s\[]{1,300}+)\[-?\d{1,10}\](?: |$)"
)
_HOLE = re.compile(r"\{\{|\}\}|\{[@$]?(\w{1,100}+)(?:,-?\d{1,4})?(:[^{}]{0,50}+)?\}")


def read_console(line: str, now: datetime) -> Record | None:
    """The message is on the next line, unless the logger is set to single lines."""
    if not (found := _CONSOLE.match(line)):
        return None
    time = moment(found[1], now) if found[1] else None
    return Record(line[found.end() :], LEVELS[found[2]], time, {"logger": found[3]}, wraps=False)


def read_serilog(data: dict[str, Any], now: datetime) -> Record | None:
    if "@t" in data:
        values = {key: value for key, value in data.items() if key[:1] != "@"}
        # The compact format leaves the level out when it is Information.
        time, level, error = data["@t"], data.get("@l", "Information"), data.get("@x")
        message, template, shown = data.get("@m"), data.get("@mt"), data.get("@r")
    elif "MessageTemplate" in data:
        values = data["Properties"] if isinstance(data.get("Properties"), dict) else {}
        time, level, error = data.get("Timestamp"), data.get("Level"), data.get("Exception")
        message, template, shown = data.get("RenderedMessage"), data["MessageTemplate"], None
    else:
        return None
    message = message or _render(str(template or ""), values, shown)
    record = fields.read({"message": message, "level": level, "time": time, "err": error}, now)
    record.context = dict(values)
    roles = fields.roles_of(tuple(values))
    for role in ("component", "instance", "environment", "correlationId"):
        for key in roles.get(role, ()):
            # A property that the template mentions is the message's subject, not its writer.
            if f"{{{key}}}" not in str(template):
                record.name(role, values[key])
    return record


def _render(template: str, values: dict[str, Any], shown: Any) -> str:
    formatted = iter(shown if isinstance(shown, list) else ())
    texts: dict[str, str] = {}
    room = MAX_MESSAGE

    def fill(hole: re.Match[str]) -> str:
        nonlocal room
        name = hole[1]
        if not name:
            return hole[0][0]
        if name not in values or room <= 0:
            return hole[0]
        if name not in texts:
            texts[name] = fields.text_of(values[name])
        text = str(next(formatted, texts[name])) if hole[2] else texts[name]
        room -= len(text)
        return text

    return _HOLE.sub(fill, template)

"""opencode and its plugins: `LEVEL TIME +12ms key=value... message`, with no value quoted."""

import re
from datetime import datetime

from lazarus_tasks.sources.logs.record import Record
from lazarus_tasks.sources.logs.times import moment

_HEADER = re.compile(r"(DEBUG|INFO|WARN|ERROR) {1,2}(\d{4}-\d\d-\d\dT[\d:]{8}) \+\d{1,12}ms ?")
# An error's text has spaces, so where it ends cannot be told: it stays in the message.
_PAIR = re.compile(r"(?!(?:e|err|error|message|stack|cause)=)([\w.]++)=([^\s{\[]*+)(?: |$)")
_RENAMED = {"service": "logger", "agent": "agentName", "session": "sessionId"}


def read(line: str, now: datetime) -> Record | None:
    if not (found := _HEADER.match(line)):
        return None
    context, at = {}, found.end()
    while pair := _PAIR.match(line, at):
        context[_RENAMED.get(pair[1], pair[1])] = pair[2]
        at = pair.end()
    message = line[at:] or line[found.end() :]
    return Record(message, found[1], moment(found[2] + "Z", now), context, {"source": "PLUGIN"})

"""What starts a record. Each reader returns None for what is not its format."""

from datetime import datetime
from typing import Any

from lazarus_tasks.sources.logs.formats import (
    chromium,
    dotnet,
    fields,
    logfmt,
    mongod,
    opencode,
    own,
    servers,
    text,
)
from lazarus_tasks.sources.logs.record import RawEvent, Record

_HEADERS = (chromium.read, opencode.read, dotnet.read_console, logfmt.read, servers.read, text.read)


def read_header(line: str, now: datetime) -> Record | None:
    for read in _HEADERS:
        if record := read(line, now):
            return record
    return None


def read_object(data: dict[str, Any], now: datetime) -> Record | RawEvent:
    """Raises BadRecord for an object that is no log record."""
    return (
        mongod.read(data, now)
        or dotnet.read_serilog(data, now)
        or own.read(data, now)
        or fields.read(data, now)
    )

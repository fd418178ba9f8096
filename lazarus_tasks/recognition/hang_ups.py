"""Clients that hang up are no fault of the server that says so, however many there are."""

import re2

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.event import Event

_EDGE = 1000
_WORDS = re2.compile(
    rb"(?i)broken ?pipe|\bEPIPE\b|ClientAbort|ClientDisconnect|ClientConnectionReset"
    rb"|AsyncRequestNotUsable|UnreadablePostError|RequestAborted|request aborted"
    rb"|client (has )?(prematurely )?(closed|disconnected|aborted|hung up|went away|reset)"
    rb"|client timed out|(closed|aborted|reset|cancell?ed) by (the )?client\b"
    rb"|connection to client lost|(receive|send) data (from|to) client\b"
    rb"|uwsgi_response_write|ERR_STREAM_PREMATURE_CLOSE"
    rb"|TLS handshake error from|Aborted connection \d+ to db"
)


def is_hang_up(event: Event) -> bool:
    """A trace names its error first or last. Under a driver, a signature has given it a type."""
    if event.type is not ErrorType.UNKNOWN or event.resolved_by_sender:
        return False
    trace = (event.stack_trace or "").strip()
    first, last = trace[:_EDGE].partition("\n")[0], trace[-_EDGE:].rpartition("\n")[2]
    said = f"{event.message[:_EDGE]}\n{first}\n{last}"
    return _WORDS.search(said.encode(errors="replace")) is not None

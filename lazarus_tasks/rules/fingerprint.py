"""Which events are one fault."""

import re
from collections.abc import Sequence
from hashlib import blake2b

from lazarus_tasks.model.event import Event

_DIGIT = re.compile(r"[\d/]")


def template(message: str) -> str:
    return " ".join("<*>" if _DIGIT.search(word) else word for word in message.split())


def fingerprint(event: Event, fields: Sequence[str]) -> str:
    parts = [event.type, event.component, event.fingerprint or template(event.message)]
    return "v1:" + blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()

"""The same errors for every contestant. `@n`, `@h` and `@w` stand for what the load fills in."""

import random
import re
from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Kind = Literal["repeats", "varied", "distinct"]
FAULTS = 20
_DICE = random.Random(1)
_MESSAGES: dict[Kind, str] = {
    "repeats": "order 48213 failed: upstream 10.0.3.17:8443 reset the connection after 3012 ms",
    "varied": "order @n failed: upstream 10.0.3.17:8443 reset the connection after @n ms (@h)",
    # Letters only, or Lazarus would rightly take them all for one fault.
    "distinct": "the step @w failed: upstream 10.0.3.17:8443 reset the connection after 3012 ms",
}
_TRACE = (
    'Traceback (most recent call last):\n  File "/srv/shop/orders.py", line 212, in submit\n'
    "    reply = gateway.charge(order)\nConnectionResetError: [Errno 104] Connection reset by peer"
)


@dataclass(frozen=True)
class Error:
    service: str
    message: str = _MESSAGES["repeats"]
    # What a peer groups by, since it cannot work that out from the message.
    name: str = "UpstreamReset"

    def for_lazarus(self) -> Json:
        return {
            "component": self.service,
            "type": "service_down",
            "severity": "ERROR",
            "environment": "production",
            "message": self.message,
            "stackTrace": _TRACE,
            "context": {"region": "eu-west"},
        }

    def for_alertmanager(self) -> Json:
        labels = {"alertname": self.name, "instance": self.service, "severity": "major"}
        return {
            "labels": labels | {"environment": "Production", "service": "shop"},
            "annotations": {"summary": self.message, "trace": _TRACE, "region": "eu-west"},
        }

    def for_alerta(self) -> Json:
        return {
            "resource": self.service,
            "event": self.name,
            "environment": "Production",
            "service": ["shop"],
            "severity": "major",
            "text": self.message,
            "rawData": _TRACE,
            "attributes": {"region": "eu-west"},
        }


def storm(prefix: str, kind: Kind = "repeats") -> list[Error]:
    name = "Step@w" if kind == "distinct" else Error.name
    return [Error(f"{prefix}-{n}", _MESSAGES[kind], name) for n in range(FAULTS)]


def word(number: int) -> str:
    letters = "zq"
    while number:
        number, digit = divmod(number, 20)
        letters += chr(ord("g") + digit)
    return letters


def fill(text: str, serial: int) -> str:
    """As load.lua does."""
    makers = {
        "@n": lambda: str(_DICE.randrange(1000, 10**6)),
        "@h": lambda: f"7{_DICE.getrandbits(60):015x}",
        "@w": lambda: word(serial),
    }
    return re.sub("@[nhw]", lambda found: makers[found[0]](), text)


def signatures(count: int) -> list[Json]:
    """An operator's own, none of which matches these errors."""
    return [
        {"id": name, "name": name, "type": "service_down", "patterns": [rf"{name} pool .* \d+ ms"]}
        for name in map(word, range(10**6, 10**6 + count))
    ]

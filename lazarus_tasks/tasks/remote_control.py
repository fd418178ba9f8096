"""Celery's remote control, cut down to looking. Whoever can report can also send its commands."""

from typing import Any

from celery.worker.control import Panel

# What Flower and `celery inspect` ask. Left out: all that stops, revokes, grows or redirects a
# worker, and `conf` and `report`, which would show its addresses.
_LOOKS = {
    "ping",
    "stats",
    "registered",
    "active",
    "active_queues",
    "reserved",
    "scheduled",
    "revoked",
}
_Panel: Any = Panel


def allow_only_looking() -> None:
    for name in _Panel.data.keys() - _LOOKS:
        _Panel.data[name] = _refuse


def _refuse(state: object, **_: object) -> dict[str, str]:
    return {"error": "Lazarus's workers take no commands through the broker."}

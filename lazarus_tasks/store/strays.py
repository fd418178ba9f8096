"""Reports in a list that no worker reads, as a sender's own Celery settings can cause."""

from typing import Any

from redis import Redis

from lazarus_tasks.store.checks import CHANGES
from lazarus_tasks.store.neighbours import INTAKE, is_report, lists_of
from lazarus_tasks.store.parcels import PARCEL, QUEUE

_READ = {name.encode() for name in lists_of([*INTAKE, QUEUE])}
# There is a list of probe changes for each target, and each would cost a request.
_OURS = (PARCEL.encode(), CHANGES.encode())
_KEYS_A_LOOK, _NAMED = 5000, 5


class Strays:
    def __init__(self, redis: Redis) -> None:
        self._redis, self._cursor = redis, 0
        self._known: set[bytes] = set()

    def problem(self) -> str | None:
        """Each call searches a further part of the database."""
        found: Any = self._redis.scan(self._cursor, count=_KEYS_A_LOOK, _type="list")
        self._cursor = found[0]
        new = {name for name in found[1] if not name.startswith(_OURS)} - _READ
        self._known = {name for name in self._known | new if self._holds_a_report(name)}
        if not self._known:
            return None
        lists = ", ".join(
            f"{self._redis.llen(name):,} in {name.decode(errors='replace')[:80]!r}"
            for name in sorted(self._known)[:_NAMED]
        )
        return (
            f"Reports lie in Redis lists that no worker reads: {lists}. Their sender sets "
            "`queue`, `task_default_queue`, `global_keyprefix` or `sep`; give it a Celery app of "
            "its own for Lazarus, then move them with `LMOVE LIST celery RIGHT LEFT`."
        )

    def _holds_a_report(self, name: bytes) -> bool:
        oldest: Any = self._redis.lindex(name, -1)
        return bool(oldest and is_report(oldest))

"""PostgreSQL: whether it answers, and the idle transactions that fill its connection slots."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lazarus_tasks.healers.base import Declined, HealError, Reading
from lazarus_tasks.model.base import spell

if TYPE_CHECKING:
    import psycopg

SCHEMES = ("postgresql://", "postgres://")
_NEARLY_FULL = 0.9
_NO_SLOT = ("too many clients", "connection slots are reserved", "too many connections")
_STARTING = ("is starting up", "is in recovery mode", "is not yet accepting connections")
_CLIENTS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
_IDLE = "state IN ('idle in transaction', 'idle in transaction (aborted)')"
_WHO = "concat(usename, '@', datname, ' ' || nullif(application_name, ''))"
_SESSIONS = f"SELECT {_WHO}, state, {_IDLE}, now() - state_change {_CLIENTS}"
# The server's slots, and those of each role and database that has a limit of its own.
_SLOTS = f"""
    SELECT (SELECT count(*) {_CLIENTS}), current_setting('max_connections')::int
        - current_setting('superuser_reserved_connections')::int
        - coalesce(current_setting('reserved_connections', true)::int, 0)
    UNION ALL SELECT (SELECT count(*) {_CLIENTS} AND usesysid = r.oid), rolconnlimit
        FROM pg_roles r WHERE rolconnlimit > 0
    UNION ALL SELECT (SELECT count(*) {_CLIENTS} AND datid = d.oid), datconnlimit
        FROM pg_database d WHERE datconnlimit > 0
"""
# One statement, so that a session has next to no time to wake between being chosen and ended.
_END = f"""
    SELECT {_WHO}, pg_terminate_backend(pid) {_CLIENTS} AND {_IDLE} AND state_change <= now() - %s
"""
_SEES_ALL = "SELECT pg_has_role('pg_read_all_stats', 'usage')"


def addresses(url: str) -> list[tuple[str, int]]:
    from psycopg.conninfo import conninfo_to_dict

    parts = conninfo_to_dict(url)
    hosts, ports = (str(parts.get(key, "")).split(",") for key in ("host", "port"))
    pairs = zip(hosts, ports * len(hosts), strict=False)
    return [(host, int(port or 5432)) for host, port in pairs if host[:1] not in ("", "/")]


def check_url(url: str) -> None:
    import psycopg

    try:
        addresses(url)
    except (psycopg.Error, ValueError):
        # The library's message quotes the password.
        raise ValueError("cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/DB") from None


def ping(url: str, within: timedelta) -> Reading:
    try:
        with _connected(url, within):
            return Reading.gone("PostgreSQL accepts connections")
    except HealError as error:
        said = str(error)
    if any(words in said for words in _NO_SLOT):
        return Reading.gone(f"PostgreSQL runs, but has no free slot: {said}")
    if any(words in said for words in _STARTING):
        # A restart would begin its crash recovery anew.
        return Reading.cannot_judge(said, tell_after=timedelta(minutes=5))
    refused = ("FATAL" in said or "password" in said) and "the database system is" not in said
    if refused or "certificate" in said or "Permission denied" in said:
        return Reading.cannot_judge(f"{said}; check the target's url")
    return Reading.unanswered(said)


def slots(url: str, within: timedelta, idle_after: timedelta | None) -> Reading:
    """With `idle_after`, it asks to wait while the transactions that fill them are too young."""
    try:
        with _connected(url, within) as server:
            counts, sessions = (server.execute(query).fetchall() for query in (_SLOTS, _SESSIONS))
            sees_all = server.execute(_SEES_ALL).fetchall()[0][0]
    except HealError as error:
        if any(words in str(error) for words in _NO_SLOT):
            return Reading.present(f"{error}; only a superuser's url gets a reserved slot")
        return Reading.cannot_tell(str(error))
    if not sees_all:
        return Reading.cannot_tell("the url's role sees no other sessions; grant it pg_monitor")
    used, most = max(counts, key=lambda pair: pair[0] / max(pair[1], 1))
    said = f"{used} of PostgreSQL's {most} connection slots are in use"
    if used < _NEARLY_FULL * most:
        return Reading.gone(said)
    said += f": {_tally(f'{who} {state}' for who, state, *_ in sessions)}"
    idle = [age for *_, is_idle, age in sessions if is_idle]
    # A busy application is always between two statements somewhere.
    if idle_after and 2 * len(idle) >= used and max(idle, default=idle_after) < idle_after:
        wait = min(idle_after - max(idle), timedelta(seconds=5))
        return Reading.leave_alone(f"{said}; none has been idle for {spell(idle_after)} yet", wait)
    return Reading.present(said)


def end_idle(url: str, within: timedelta, idle_after: timedelta) -> str:
    with _connected(url, within) as server:
        ended = [who for who, done in server.execute(_END, [idle_after]) if done]
    if not ended:
        said = slots(url, within, None).evidence
        raise Declined(f"no transaction has been idle for {spell(idle_after)}; {said}")
    return f"ended the sessions that were idle in a transaction: {_tally(iter(ended))}"


def sessions(url: str, within: timedelta) -> str:
    """Without their statements, which hold users' data."""
    with _connected(url, within) as server:
        rows = server.execute(f"{_SESSIONS} ORDER BY state_change LIMIT 200").fetchall()
    return "\n".join(f"{who}: {state} for {spell(age)}" for who, state, _, age in rows if age)


def _tally(names: Iterator[str]) -> str:
    return ", ".join(f"{count} × {name}" for name, count in Counter(names).most_common(3))


@contextmanager
def _connected(url: str, within: timedelta) -> Iterator["psycopg.Connection[Any]"]:
    import psycopg

    seconds = max(round(within.total_seconds()), 2)
    try:
        with psycopg.connect(
            url, autocommit=True, connect_timeout=seconds, fallback_application_name="lazarus"
        ) as server:
            yield server
    except psycopg.Error as error:
        said = " ".join(str(error).split())
        denied = isinstance(error, psycopg.errors.InsufficientPrivilege)
        raise HealError(f"PostgreSQL: {said}", final=denied) from None

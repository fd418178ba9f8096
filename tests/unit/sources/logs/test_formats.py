import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from lazarus_tasks.sources.events import read_event
from tests.support import T0
from tests.unit.sources.logs.samples import (
    HEADERS,
    OBJECTS,
    RECORDS,
    TRACES,
    docker,
    gist,
    journald,
    lines,
    read,
)

WRAPPERS = {
    "bare": lambda row: f"{row}\n",
    "docker": lambda row: docker(row or " ") + docker("tick", "stdout"),
    "cri": lambda row: f"2026-01-05T11:00:00.000000001Z stderr F {row}\n",
    "compose": lambda row: f"cart-1  | {row}\ndb-1    | tick\n",
    "syslog": lambda row: f"Jan  5 11:00:00 h cart[8]: {row}\nJan  5 11:00:00 h cron[9]: tick\n",
    "journald": lambda row: journald(row, _PID="8") + journald("tick", _PID="9"),
    "pm2": lambda row: f"2026-01-05T11:00:00: {row}\n",
}


@pytest.mark.parametrize("line", HEADERS)
def test_a_line(line):
    assert gist(line) == [HEADERS[line]]


@pytest.mark.parametrize("record, expected", OBJECTS)
def test_an_object(record, expected):
    assert gist(lines(record)) == gist(json.dumps(record, indent=2)) == [expected]


@pytest.mark.parametrize("name", RECORDS)
def test_where_events_begin_and_end(name):
    text, expected = RECORDS[name]
    assert gist(text) == expected


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("runtime", TRACES)
def test_a_trace_is_one_event_in_any_wrapper(runtime, wrapper):
    text, message = TRACES[runtime]
    events = read("".join(map(WRAPPERS[wrapper], text.splitlines())))
    (event,) = (event for event in events if event["message"] != "tick")
    assert (event["severity"], event["message"]) == ("ERROR", message)
    assert event["stackTrace"].splitlines() == [row for row in text.splitlines() if row]


@pytest.mark.parametrize(
    "text, component, instance",
    [
        (journald("x"), "cart", "web2"),
        ("Jan  5 11:00:00 web2 systemd[1]: cart.service: Failed with result 'x'.", "cart", "web2"),
        ("cart-2  | x", "cart", "cart-2"),
        (lines({"level": 50, "pid": 1, "name": "cart", "hostname": "h", "msg": "x"}), "cart", "h"),
        (lines({"levelname": "ERROR", "name": "shop.db", "message": "x"}), None, None),
        ("ERROR:shop.db:x", None, None),
    ],
)
def test_who_wrote_it(text, component, instance):
    (event,) = read(text)
    assert (event.get("component"), event.get("instance")) == (component, instance)


@pytest.mark.parametrize(
    "line, utc",
    [
        ("2026-01-05 11:00:00,120 ERROR x", "2026-01-05 09:00:00.120"),
        ("2026-01-05 11:00:00.120 -01:00 [ERR] x", "2026-01-05 12:00:00.120"),
        ("Dec 31 23:00:00 web2 cart: x", "2025-12-31 21:00"),
        ("[23:00:00 ERR] x", "2026-01-04 21:00"),
        ("[1:1:0105/110000.5:ERROR:a.cc(1)] x", "2026-01-05 09:00:00.5"),
        ("ERROR 2026-01-05T11:00:00 +1ms x", "2026-01-05 11:00"),
        ("Jan 05, 2026 1:00:00\u202fPM shop.Cart add\nSEVERE: x", "2026-01-05 11:00"),
        ("03/04/2026 11:00:00 ERROR x", None),
    ],
)
def test_a_time_takes_what_it_lacks_from_now(line, utc):
    (event,) = read(line, T0.astimezone(timezone(timedelta(hours=2))))
    expected = utc and datetime.fromisoformat(utc).replace(tzinfo=UTC)
    assert (event["message"], read_event(event, T0).occurred_at) == ("x", expected)

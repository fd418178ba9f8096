from datetime import datetime, timedelta

import pytest

from lazarus_tasks.operate import on_call
from lazarus_tasks.outage import silences
from lazarus_tasks.settings.load import ConfigError
from tests.support import T0, settings_from
from tests.unit.outage.site import Site, service

NIGHTLY = {"match": {"target": "batch-*"}, "cron": "0 2 * * sun", "for": "2h"}
BERLIN = NIGHTLY | {"timezone": "Europe/Berlin"}
TARGETS = {"batch-1": service(team="data"), "web": service(2), "pool": service(each="instance")}


@pytest.fixture
def having(tmp_path):
    return lambda silence, **more: settings_from(
        tmp_path, {"targets": TARGETS, "silences": [silence], **more}
    )


def is_silenced(settings, name, now):
    return bool(silences.covering(name, silences.planned(settings, (), now), settings, now))


@pytest.mark.parametrize(
    ("utc", "silenced"),
    [
        ("2026-01-04T00:59:59.9", False),
        ("2026-01-04T01:00", True),
        ("2026-01-04T02:59:59.9", True),
        ("2026-01-04T03:00", False),
        ("2026-01-05T01:30", False),
        ("2026-07-05T00:00", True),
        ("2026-07-05T02:00", False),
        # 02:00 does not exist on this day, and comes twice on the next.
        ("2026-03-29T00:59", False),
        ("2026-03-29T01:00", True),
        ("2026-03-29T02:59", True),
        ("2026-03-29T03:00", False),
        ("2026-10-25T00:00", True),
        ("2026-10-25T01:59", True),
        ("2026-10-25T02:00", False),
        ("2026-10-25T03:00", False),
    ],
)
def test_a_window_follows_its_time_zone_and_keeps_its_length(having, utc, silenced):
    assert is_silenced(having(BERLIN), "batch-1", datetime.fromisoformat(f"{utc}Z")) is silenced


@pytest.mark.parametrize(
    ("match", "covered"),
    [
        ({"target": "*"}, ["batch-1", "web", "pool/a", "pool/b"]),
        ({"team": "data"}, ["batch-1"]),
        ({"team": "data", "target": "web"}, []),
        ({"target": ["web", "pool"]}, ["web", "pool/a", "pool/b"]),
        ({"target": "pool/b"}, ["pool/b"]),
    ],
)
def test_what_a_silence_covers(having, match, covered):
    settings = having({"match": match, "cron": "* * * * *", "for": "1h"})
    names = ["batch-1", "web", "pool/a", "pool/b"]
    assert [name for name in names if is_silenced(settings, name, T0)] == covered
    assert [level for level, _ in on_call.silences(settings, T0)] == [
        "ok" if covered else "warning"
    ]


@pytest.mark.parametrize("level", ["AUTO", "MANUAL"])
@pytest.mark.parametrize("stays", [False, True])
def test_only_what_outlasts_a_silence_is_healed_or_paged(having, level, stays):
    window = NIGHTLY | {"cron": f"{T0.minute} {T0.hour} * * *"}
    site = Site(having(window, safetyRules={"SERVICE_DOWN": level}))
    site.down.add("batch-1")
    site.probe("batch-1")
    site.wait(3600)
    if not stays:
        site.down.clear()
    site.wait(3599)
    assert (site.applied, site.pages()) == ([], [])
    site.wait(30)
    handled = len(site.applied), len(site.pages())
    assert handled == (stays and level == "AUTO", stays and level == "MANUAL")


def test_a_silence_says_why_a_remedy_waits_and_spares_other_targets(having):
    window = NIGHTLY | {"cron": "* * * * *", "reason": "backups"}
    site = Site(having(window, safetyRules={"SERVICE_DOWN": "AUTO"}))
    site.down |= {"batch-1", "web"}
    site.probe("batch-1")
    site.probe("web")
    site.wait(timedelta(minutes=30).total_seconds())
    assert (site.applied, site.pages()) == ([("web", "restart")], [])
    waiting = site.incidents("batch-1")[0].remedy.waiting_for
    assert "the silence at " in waiting and "backups" in waiting


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"cron": "sundays"}, "not a cron schedule"),
        ({"timezone": "Berlin"}, "not a time zone"),
        ({"for": "0s"}, "longer than zero"),
        ({"match": {"target": []}}, "needs one of"),
        ({"match": None}, "match"),
    ],
)
def test_a_mistake_is_named(having, keys, problem):
    with pytest.raises(ConfigError, match=problem):
        having(NIGHTLY | keys)

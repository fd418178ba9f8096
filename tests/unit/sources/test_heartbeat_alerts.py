import pytest

from lazarus_tasks.sources.alertmanager import read_alerts


@pytest.mark.parametrize(
    ("labels", "status", "beats", "events"),
    [
        ({"alertname": "Watchdog", "severity": "none"}, "firing", ["Watchdog"], 0),
        ({"alertname": "Watchdog", "severity": "none"}, "resolved", [], 0),
        ({"alertname": "Alive", "job": "prom", "lazarus": "heartbeat"}, "firing", ["prom"], 0),
        ({"alertname": "Watchdog", "severity": "critical"}, "firing", [], 1),
    ],
)
def test_an_alert_that_always_fires_is_a_heartbeat(labels, status, beats, events):
    reports = read_alerts({"alerts": [{"labels": labels, "status": status}]})
    heard = [(signal["type"], signal["component"]) for signal in reports.signals]
    assert heard == [("HEARTBEAT", name) for name in beats] and len(reports.events) == events

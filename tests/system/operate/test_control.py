import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import wait_for
from tests.system.operate.conftest import (
    ALICE,
    READER,
    breaks,
    changed,
    is_up,
    kinds,
    reconfigure,
    story,
)


def reasons(stack, name):
    return " ".join(story(stack, name)["reasons"])


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_named_tokens_acknowledge_mute_and_resolve_and_are_audited(stack, hooks):
    incident = breaks(stack, "no-such-target", status="ESCALATED")
    hooks.first(kind="escalated", incidentId=incident["id"])
    path = f"/api/incidents/{incident['id']}"
    assert stack.http.get(path, headers=bearer(READER)).status_code == 200
    assert stack.http.post(f"{path}/resolve", headers=bearer(READER)).status_code == 403
    for route in (path, "/api/report", "/api/why?about=x"):
        assert stack.http.get(route, headers=bearer("wrong")).status_code == 401

    acknowledged = stack.http.post(f"{path}/acknowledge", headers=bearer(ALICE)).json()
    assert acknowledged["acknowledgedBy"] == "alice"
    stack.post(f"{path}/mute", {"for": "1h"})
    assert stack.post(f"{path}/resolve", {"reason": "a test"})["resolution"] == "by_operator"
    assert stack.http.post(f"{path}/resolve").status_code == 409
    again = breaks(stack, "no-such-target", status="ESCALATED")
    assert [entry["notice"] for entry in again["timeline"]] == [None, None]

    lines = [line.split() for line in stack.cli("audit", "-n", "3").stdout.splitlines()[1:4]]
    acts = [["operator", "resolve"], ["operator", "mute"], ["alice", "acknowledge"]]
    assert [line[2:4] for line in lines] == acts


def test_a_hold_stops_healing_only_while_it_lasts(stack):
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    stack.post("/api/holds", {"target": "held", "for": "1h", "from": later})
    breaks(stack, "held", status="RESOLVED")

    hold = stack.post("/api/holds", {"target": "held", "for": "1h", "reason": "deploying"})
    breaks(stack, "held")
    assert "deploying" in stack.action(lambda a: a["waitingFor"], target="held")["waitingFor"]
    assert "on hold by operator" in reasons(stack, "held") and not is_up(stack, "held")
    stack.http.delete(f"/api/holds/{hold['id']}", params={"target": "held"}).raise_for_status()
    wait_for(lambda: is_up(stack, "held"))


def test_observe_mode_decides_but_never_acts_and_needs_no_restart(stack, config):
    assert "observed" in kinds(stack, breaks(stack, "watched"))
    assert "only observed (" in reasons(stack, "watched")
    for command in (("why", "watched"), ("incidents", "--target", "watched")):
        assert "ACK (observed)" in stack.cli(*command).stdout
    with changed(stack, config) as edited:
        reconfigure(stack, edited | {"mode": "observe"})
        assert "observed" in kinds(stack, breaks(stack, "seen"))
    assert not is_up(stack, "seen") and not is_up(stack, "watched")
    stack.report(component="seen", type="service_down")
    wait_for(lambda: is_up(stack, "seen"))


def test_reset_restores_a_spent_budget(stack):
    breaks(stack, "tired", status="RESOLVED")
    refused = breaks(stack, "tired", status="ESCALATED")
    assert "lazarus reset tired" in reasons(stack, "tired") and not is_up(stack, "tired")
    stack.post("/api/reset", {"target": "tired"})
    stack.post(f"/api/incidents/{refused['id']}/retry")
    wait_for(lambda: is_up(stack, "tired"))


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("/api/incidents?status=ESCALATD", 400, "ESCALATED"),
        ("/api/incidents?limit=1001", 400, "limit"),
        ("/api/incidents?after=nonsense", 400, "after"),
        ("/api/incidents?component=%00", 400, "component"),
        ("/api/incidents/nonsense", 404, "nonsense"),
        ("/api/actions?status=nonsense", 400, "status"),
        ("/api/actions/nonsense", 404, "nonsense"),
        ("/api/history?status=nonsense", 400, "status"),
        ("/api/audit?after=1", 400, "after"),
        ("/api/report?since=soon", 400, "since"),
        ("/api/report?since=0", 400, "since"),
        ("/api/report?since=-1d", 400, "since"),
        ("/api/report?since=99999999999d", 400, "since"),
        ("/api/why", 400, "about"),
        (f"/api/why?about={'0' * 26}", 404, "no incident"),
    ],
)
def test_a_bad_filter_id_or_cursor_is_named(stack, path, status, named):
    answer = stack.http.get(path)
    assert answer.status_code == status and named in answer.json()["error"]


def test_why_tells_the_whole_story_and_escape_codes_stay_text(stack):
    message = "\x1b]0;title\x07 [bold]x[/bold] \x9b2J No space left on device"
    incident = breaks(stack, "told", "unknown", message, status="ESCALATED")
    told = stack.cli("why", incident["actions"][0]["id"]).stdout
    for part in ("Signature ", "PATTERN", "DISK_FULL is GUARDED (", "lazarus.yaml:", "plan: run"):
        assert part in told
    for part in ("approved by countdown", "attempt 1: failed", f"lazarus ack {incident['id']}"):
        assert part in told
    for shown in (told, stack.cli("why", "told").stdout, stack.cli("incidents", "-n1").stdout):
        assert "[bold]x[/bold]" in shown and shown.replace("\n", "").isprintable()
    assert json.loads(stack.cli("why", incident["id"], "--json").stdout)["attempts"][0]["evidence"]


def test_why_nothing_happened(stack):
    stack.report("harmless noise", component="quiet")
    stack.send_task({"component": "quiet"})
    wait_for(lambda: "Dead letters that mention it: 1" in reasons(stack, "quiet"))
    assert "No report" in reasons(stack, "quiet") and "harmless noise" in reasons(stack, "quiet")
    assert "No target takes" in reasons(stack, "quite")
    assert "Did you mean quiet?" in reasons(stack, "quite")

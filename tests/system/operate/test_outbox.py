import json

from tests.support import wait_for
from tests.system.operate.conftest import breaks, changed, kinds, reconfigure, story


def channel(hooks, name, mood=200, **more):
    hooks.moods[f"/{name}"] = mood
    return {"type": "webhook", "name": name, "url": f"{hooks.url}/{name}", **more}


def test_dead_channels_lose_no_page_and_hold_up_nothing(stack, hooks, config):
    with changed(stack, config) as edited:
        pages = {"events": ["manual_required"]}
        edited["notifications"]["channels"] = [
            channel(hooks, "hung", "hang", **pages),
            channel(hooks, "broken", 500),
            channel(hooks, "limited", 429, **pages),
            channel(hooks, "pager", **pages),
        ]
        reconfigure(stack, edited)
        page = breaks(stack, "stranger")
        hooks.first(kind="escalated", incidentId=page["id"])
        decided = breaks(stack, "late", "config_error")
        request = hooks.first(kind="approval_required", incidentId=decided["id"])
        stack.post(f"/api/actions/{request['actionId']}/approve")
        stack.incident(component="late", status="RESOLVED")
        guarded = breaks(stack, "deaf", "disk_full", status="RESOLVED")
        wait_for(lambda: "unheard" in kinds(stack, guarded))
        told = stack.cli("why", guarded["id"]).stdout
        assert "reached nobody: broken had not taken it" in told
        assert "guarded to broken: not delivered yet. broken: answered 500" in told
        assert "broken: answered 500" in stack.cli("status").stdout
        assert 'lazarus_channel_failing{channel="broken"} 1' in stack.http.get("/metrics").text

        hooks.moods["/broken"] = 200
        wait_for(lambda: "broken" not in json.dumps(stack.get("/api/status")["failingChannels"]))
        hooks.first("/broken", kind="escalated", incidentId=page["id"])
        late = hooks.first("/broken", kind="guarded", incidentId=guarded["id"])
        assert (
            late["title"].startswith("No longer counting down") and "/decide/" not in late["link"]
        )
        assert "lazarus reject" not in late["body"]

        def request_was_dropped():
            notices = story(stack, decided["id"])["notices"]
            letter = next(n for n in notices if n["channel"] == "broken")
            return not letter["pending"] and not letter["deliveredAt"]

        wait_for(request_was_dropped)
        assert not hooks.got("/broken", kind="approval_required")
        assert len(hooks.got(kind="escalated", incidentId=page["id"])) == 1
        assert [path for path, _ in hooks.tried].count("/limited") == 1


def test_a_guarded_notice_that_arrived_is_not_called_unheard(stack, hooks):
    incident = breaks(stack, "put-off", "disk_full", status="RESOLVED")
    hooks.first(kind="guarded", incidentId=incident["id"])
    with stack.mongo() as client:
        wait_for(
            lambda: client.lazarus.outbox.find_one({"incidentId": incident["id"], "checkAt": None})
        )
    told = story(stack, incident["id"])
    ended = next(entry["at"] for entry in told["timeline"] if entry["kind"] == "approved")
    # On a busy machine, it may truly have come late.
    assert "unheard" not in kinds(stack, incident) or told["notices"][0]["deliveredAt"] > ended


def test_an_unknown_error_pages_nobody_and_goes_into_the_digest(stack, hooks):
    incident = breaks(stack, "odd", "unknown", "the flux is askew")
    wait_for(lambda: any(incident["id"] in each["body"] for each in hooks.got(kind="digest")))
    assert not hooks.got(incidentId=incident["id"])


def test_a_storm_becomes_a_few_digests_that_leave_nothing_out(stack, hooks):
    before = len(hooks.got(kind="escalated"))
    events = [{"message": "odd", "component": f"c{n}", "severity": "CRITICAL"} for n in range(300)]
    stack.post("/ingest", events)

    def covered():
        return sum(n["data"].get("folded", 1) for n in hooks.got(kind="escalated")[before:])

    wait_for(lambda: covered() >= 300, 120)
    assert covered() == 300 and len(hooks.got(kind="escalated")) - before <= 8


def test_an_unanswered_request_is_asked_again_and_an_unsent_countdown_says_so(stack, hooks, config):
    with changed(stack, config) as edited:
        edited["decision"]["remindAfter"] = "1s"
        edited["notifications"]["channels"][1]["events"] = ["manual_required"]
        reconfigure(stack, edited)
        waiting, guarded = (
            breaks(stack, "asked", "config_error"),
            breaks(stack, "alone", "disk_full"),
        )
        title = "Reminder. Approve RESTART_SERVICE on asked: it is down"
        reminder = hooks.first(title=title, incidentId=waiting["id"])
        assert "touch asked.up" in reminder["body"] and "/decide/" in reminder["link"]
        wait_for(lambda: "unheard" in kinds(stack, guarded))
        assert "no channel that reaches a person" in json.dumps(story(stack, guarded["id"]))

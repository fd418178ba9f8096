"""What the console says of outages."""

import re
from collections import Counter
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import IncidentStatus
from lazarus_tasks.operate.outages import attention
from lazarus_tasks.outage.standing import NEEDS_A_PERSON
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.presence import Presence
from tests.integrations.console.conftest import card, press, update
from tests.support import wait_for

LINES = "".join(f"line {n}\n" for n in range(1, 31))


def test_one_card_names_the_culprit_and_folds_its_symptoms(stack, visit):
    stack.report(component="store", type="service_down")
    stack.action(target="store")
    for text in ("ConnectionRefusedError: [Errno 111] Connection refused", "KeyError: 'row'"):
        stack.report(text, component="front")
    symptom = wait_for(lambda: [i for i in stack.incidents(target="front") if i["leadId"]][1:])[0]
    page = visit()
    mine = page.get_by_role("article").filter(has_text=re.compile("store|front"))
    grounds = "front depends on it, and failed with it"
    expect(mine).to_contain_text(re.compile(f"Culprit.*store.*{grounds}"))
    expect(mine.get_by_text("KeyError")).to_be_hidden()
    mine.get_by_text("2 more symptoms").click()
    mine.get_by_role("link", name="KeyError").press("Enter")
    expect(page.locator("h1")).to_contain_text("front")
    expect(page.locator(".title .badge")).to_have_text("Needs approval")
    expect(page.get_by_role("article")).to_contain_text(grounds)
    told = stack.cli("why", symptom["id"]).stdout
    assert grounds in told and "plan: run `touch store`" in told and "lazarus approve" in told
    press(page, "Approve")
    # The store's probe says nothing about an unknown error of the front.
    expect(page.locator(".title .badge")).to_have_text("Unverified")
    page.goto(f"{stack.url}/#/incidents/{symptom['leadId']}")
    expect(page.locator(".title .badge")).to_have_text("Healed")


def test_each_steps_whole_output_and_the_kept_evidence_are_shown(stack, visit):
    (stack.folder / "talkative.log").write_text("its last words\n")
    stack.report(component="talkative", type="service_down")
    incident = stack.incident(target="talkative", status="ESCALATED")
    page = visit()
    talk, stumble = (card(page, "talkative").locator(".steps > li").nth(n) for n in (0, 1))
    for step, title, text in (
        (talk, "Output", LINES),
        (talk, "Kept before the remedy", "its last words\n"),
        (stumble, "Output", "first\nsecond\n"),
    ):
        fold = step.locator("details").filter(has_text=title)
        fold.locator("summary").press("Enter")
        assert fold.locator("pre").first.inner_text() == text
    page.goto(f"{stack.url}/#/incidents/{incident['id']}")
    page.get_by_text("Output, 30 lines").click()
    assert {LINES, "first\nsecond\n"} <= set(page.locator(".timeline pre").all_inner_texts())
    told = stack.cli("why", incident["id"]).stdout
    assert all(f"| {line}\n" in told for line in [*LINES.splitlines(), "first", "second"])
    assert "its last words" in told
    stack.post(f"/api/incidents/{incident['id']}/resolve")


def test_the_release_is_named(stack, visit):
    def releases():
        with stack.mongo() as client:
            state = client.lazarus.targets.find_one({"_id": "released"}) or {}
        return [release["name"] for release in state.get("releases", ())]

    wait_for(lambda: releases() == ["v1"])
    (stack.folder / "release.txt").write_text("v2")
    wait_for(lambda: releases() == ["v1", "v2"])
    stack.report(component="released", type="disk_full")
    action = stack.action(target="released")
    said = "v2 was live when it began. It followed v1"
    expect(card(visit(), "released")).to_contain_text(said)
    assert said in stack.cli("why", action["id"]).stdout
    stack.post(f"/api/incidents/{action['incidentId']}/resolve")


def hold(stack):
    held = stack.post("/api/holds", {"target": "stopped", "for": "1h", "reason": "deploying"})
    return lambda: stack.http.delete(f"/api/holds/{held['id']}?target=stopped")


def silence(stack):
    body = {"match": {"target": "stopped"}, "for": "1h", "reason": "deploying"}
    made = stack.post("/api/silences", body)
    return lambda: stack.http.delete(f"/api/silences/{made['id']}")


def pause(stack):
    stack.post("/api/pause", {"reason": "deploying"})
    return lambda: stack.post("/api/resume")


def test_a_remedy_that_is_stopped_is_not_called_healing(stack, visit):
    lift = hold(stack)
    stack.report(component="stopped", type="service_down")
    action = stack.action(lambda action: action["waitingFor"], target="stopped")
    page, rows = visit(), visit("#/incidents?target=stopped")
    try:
        for stop, label in ((hold, "On hold"), (silence, "Silenced"), (pause, "Paused")):
            lift_next = stop(stack)
            lift()
            lift = lift_next
            expect(card(page, "stopped").locator(".head .badge")).to_have_text(label)
            expect(card(page, "stopped")).to_contain_text(re.compile("waits: .*deploying"))
            expect(rows.locator(".row .badge")).to_have_text(label)
            assert "Nothing" not in page.locator("h1").inner_text()
        with stack.mongo() as client:
            owner = {"pid": 1, "since": None}
            lease = {"attemptId": "a", "actionId": "b", "incidentId": "c", "owner": owner}
            lease |= {"phase": "orphaned", "machine": "elsewhere", "expiresAt": action["createdAt"]}
            client.lazarus.targets.update_one({"_id": "stopped"}, {"$set": {"lease": lease}})
    finally:
        lift()
    expect(rows.locator(".row .badge")).to_have_text("Blocked")
    card(page, "stopped").get_by_role("button", name="Resume").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("This lifts the interrupted heal's lease")
    press(page.get_by_role("dialog"), "Resume")
    expect(rows.locator(".row .badge")).to_have_text("Healed")


def test_nothing_needs_you_never_stands_over_a_broken_target(stack, visit):
    for incident in stack.incidents():
        if incident["status"] != "RESOLVED":
            stack.http.post(f"/api/incidents/{incident['id']}/resolve")
    page = visit()
    stack.report("KeyError: 'only listed'", component="nobodys")
    expect(page.locator("h1")).to_have_text("Nothing needs you")
    for fault, hours, title in (
        ("present", 0, "1 target is failing"),
        ("gone", 9, "The state of 1 target is not known"),
        ("gone", 0, "Nothing needs you"),
    ):
        reading = {"at": utcnow() - timedelta(hours=hours), "fault": fault, "evidence": "so it is"}
        Presence(stack.redis()).note_probes({"ailing": reading})
        update(page)
        expect(page.locator("h1")).to_have_text(title)
    held = stack.post("/api/holds", {"target": "released", "for": "1h"})
    try:
        (stack.folder / "released").unlink()
        stack.incident(target="released", status="ACK")
        expect(page.locator("h1")).to_have_text("1 outage is open")
    finally:
        (stack.folder / "released").touch()
        stack.http.delete(f"/api/holds/{held['id']}?target=released")


def test_a_heal_that_nothing_proved_says_so(stack, visit):
    stack.report(component="unproven", type="service_down")
    incident = stack.incident(target="unproven", status="RESOLVED")
    page = visit(f"#/incidents/{incident['id']}")
    expect(page.locator(".title .badge.warn")).to_have_text("Unverified")


@pytest.mark.parametrize("number", [2**53 + 1, -(2**63) + 1, 2**64 - 1])
def test_large_numbers_in_the_context_keep_their_digits(stack, visit, number):
    stack.report(component=f"big{number}", context={"order": {"ids": [number]}})
    page = visit(f"#/incidents/{stack.incident(component=f'big{number}')['id']}")
    expect(page.locator("details").filter(has_text="Context")).to_contain_text(str(number))


def test_a_declined_remedy_is_not_shown_as_failed(stack, visit):
    stack.report(component="emptied", type="service_down")
    stack.incident(target="emptied", status="ESCALATED")
    expect(card(visit(), "emptied").locator(".steps .badge")).to_have_text(
        "Declined, nothing touched"
    )


def test_the_tab_counts_what_the_headline_counts(stack, visit):
    stack.report(component="hopeless-too", type="data_corruption", severity="CRITICAL")
    stack.incident(component="hopeless-too", status="ESCALATED")
    earlier = {"needing": 77, "stoppedCount": 0}
    page = visit(before=lambda page: page.route("**/attention", lambda r: r.fulfill(json=earlier)))
    expect(page.locator("h1")).to_contain_text("you")
    title, headline = page.evaluate("[document.title, document.querySelector('h1').textContent]")
    assert title.startswith(f"({headline.split()[0]})")


def test_an_outage_that_changes_while_it_is_read_is_counted_as_its_card_shows_it(stack):
    stack.report(component="changing", type="data_corruption", severity="CRITICAL")
    stack.incident(component="changing", status="ESCALATED")
    services = Services(LiveSettings(stack.config), Home(stack.data_dir))
    leads, _ = services.store.outages.open_leads()
    earlier = [lead.model_copy(update={"status": IncidentStatus.HEALING}) for lead in leads]
    services.store.outages.open_leads = lambda: (earlier, True)
    shown = attention(services, with_cards=True)
    turns = [each["standing"]["turn"] for each in shown["cards"] + shown["rows"]]
    assert shown["needing"] == sum(turn in NEEDS_A_PERSON for turn in turns) > 0
    assert shown["turns"] == Counter(turns)

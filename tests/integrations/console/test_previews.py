"""A dialog says what the server would do, and the server does that or nothing."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.integrations.console.conftest import press
from tests.support import wait_for


def opened(page, label):
    page.get_by_role("button", name=label, exact=True).press("Enter")
    return page.get_by_role("dialog")


def broken(stack, visit, name, kind="service_down", **state):
    stack.report(component=name, type=kind)
    incident = stack.incident(target=name, **state)
    return incident, visit(f"#/incidents/{incident['id']}")


def test_retry_names_the_ladder_in_force_and_is_refused_if_that_changes(stack, visit):
    def restart_with(*command):
        config = yaml.safe_load(stack.config.read_text())
        config["targets"]["rewritten"]["restart"] = list(command)
        stack.config.write_text(yaml.safe_dump(config))
        stack.post("/api/reload")

    incident, page = broken(stack, visit, "rewritten", status="ESCALATED")
    restart_with("touch", "something-else")
    dialog = opened(page, "Retry")
    expect(dialog).to_contain_text(re.compile("touch something-else.*it runs at once"))
    restart_with("touch", "rewritten")
    press(dialog, "Retry")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(dialog).to_contain_text("touch rewritten")
    assert stack.get(f"/api/incidents/{incident['id']}")["status"] == "ESCALATED"
    press(dialog, "Retry")
    stack.incident(target="rewritten", status="RESOLVED")


def test_retry_says_when_the_budget_would_refuse_it(stack, visit):
    incident, page = broken(stack, visit, "spent", status="ESCALATED")
    expect(opened(page, "Retry")).to_contain_text("it is refused: spent has used its budget")
    stack.post(f"/api/incidents/{incident['id']}/resolve")


def test_roll_back_promises_no_check_that_an_own_undo_lacks(stack, visit):
    stack.report(component="undone", type="disk_full")
    first = stack.action(target="undone")
    second = stack.post(f"/api/actions/{first['id']}/modify", {"rung": 2})
    stack.post(f"/api/actions/{second['id']}/approve")
    page = visit(f"#/incidents/{stack.incident(target='undone', status='RESOLVED')['id']}")
    dialog = opened(page, "Roll back")
    expect(dialog).to_contain_text(re.compile("rm undone.*cannot tell whether .* does not check"))
    press(dialog, "Roll back")
    expect(page.locator(".title .badge")).to_have_text("Rolled back")
    expect(page.locator(".timeline")).to_contain_text("nothing shows whether it has been changed")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


def test_modify_shows_only_the_parameters_that_it_sends(stack, visit):
    incident, page = broken(stack, visit, "tuned", "disk_full", status="ACK")
    dialog = opened(page, "Modify")
    expect(dialog).to_contain_text("This is the plan that is already proposed")
    expect(dialog.get_by_role("button", name="Propose this")).to_be_disabled()
    expect(dialog.get_by_label("depth")).to_be_hidden()
    dialog.get_by_label("Rung 2").check()
    dialog.get_by_label("depth").select_option("deep")
    expect(dialog).to_contain_text(re.compile("depth=deep.*waits for an approval of its own"))
    press(dialog, "Propose this")
    stack.action(lambda action: action["parameters"] == {"depth": "deep"}, target="tuned")
    stack.post(f"/api/incidents/{incident['id']}/resolve")


def test_a_delay_that_would_change_nothing_says_so(stack, visit):
    incident, page = broken(stack, visit, "hasty", status="ACK")
    dialog = opened(page, "Delay")
    expect(dialog).to_contain_text("put off for 10m")
    dialog.get_by_label("For how long").fill("1m")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("A delay this short changes nothing")
    expect(dialog.get_by_role("button", name="Delay")).to_be_disabled()
    assert stack.get(f"/api/incidents/{incident['id']}")["decision"] is None
    stack.post(f"/api/incidents/{incident['id']}/resolve")


def test_approve_does_not_run_at_once_what_the_card_said_would_wait(stack, visit):
    held = stack.post("/api/holds", {"target": "raced", "for": "1h"})
    incident, page = broken(stack, visit, "raced", status="ACK")
    expect(page.get_by_role("article")).to_contain_text("it waits, because raced is on hold")
    page.get_by_role("button", name="Approve").hover()
    stack.http.delete(f"/api/holds/{held['id']}?target=raced")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    expect(page.get_by_role("article")).to_contain_text("it runs at once")
    assert stack.action(target="raced")["status"] == "AWAITING_APPROVAL"
    stack.post(f"/api/incidents/{incident['id']}/resolve")


def test_resume_leaves_a_colleagues_hold(stack, visit):
    def holders():
        [target] = [t for t in stack.get("/api/targets")["items"] if t["name"] == "shared"]
        return [hold["by"] for hold in target["holds"]]

    body = {"target": "shared", "for": "1h"}
    stack.post("/api/holds", body)
    stack.http.post("/api/holds", json=body, headers={"X-Lazarus-Actor": "kim"})
    _, page = broken(stack, visit, "shared", status="HEALING")
    dialog = opened(page, "Resume")
    expect(dialog).to_contain_text("Still in force: the hold on shared (by kim")
    press(dialog, "Resume")
    wait_for(lambda: holders() == ["kim (operator)"])
    expect(page.get_by_role("dialog")).to_have_count(0)
    dialog = opened(page, "Resume")
    expect(dialog).to_contain_text("Nothing is lifted")
    dialog.get_by_label("kim").check()
    expect(dialog).to_contain_text("can then run")
    press(dialog, "Resume")
    stack.incident(target="shared", status="RESOLVED")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("pause", None),
        ("resume", None),
        ("resume", {"target": "shared"}),
        ("reset", {"target": "shared"}),
        ("holds", {"target": "shared", "for": "1h"}),
        *((f"incidents/ID/{act}", None) for act in ("acknowledge", "mute", "resolve")),
        *((f"actions/ACTION/{act}", None) for act in ("approve", "reject", "delay")),
        ("actions/ACTION/modify", {"rung": 2}),
    ],
)
def test_a_preview_or_a_stale_digest_changes_nothing(stack, path, body):
    def state():
        found = stack.get(f"/api/incidents/{action['incidentId']}")
        return found["timeline"], found["actions"], stack.get("/api/audit", limit=1)["items"]

    if not stack.actions(target="previewed"):
        stack.report(component="previewed", type="disk_full")
    action = stack.action(target="previewed")
    path = "/api/" + path.replace("ID", action["incidentId"]).replace("ACTION", action["id"])
    before = state()
    assert stack.post(f"{path}?preview=true", body)["lines"]
    assert stack.http.post(f"{path}?expect=stale", json=body).status_code == 409
    assert state() == before and stack.get("/api/status")["paused"] is None


def test_an_act_without_a_preview_refuses_to_be_previewed(stack):
    answer = stack.http.post("/api/trials?preview=true", json={"target": "previewed"})
    assert answer.status_code == 400 and "was not done" in answer.json()["error"]

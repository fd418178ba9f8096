"""The page behind an approval link, in a browser that has no token."""

import re

from playwright.sync_api import expect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.notify import links
from lazarus_tasks.store.outbox import Outbox
from tests.integrations.console.conftest import press


def follow_link(stack, visit, name, kind="service_down"):
    stack.report(component=name, type=kind)
    action = stack.action(target=name)
    with stack.mongo() as client:
        key = Outbox(client.lazarus).link_key()
    return action, visit(f"decide/{links.sign(key, action['id'], utcnow())}", token=None)


def test_a_later_step_that_fails_is_told_and_the_reason_is_on_the_timeline(stack, visit):
    action, page = follow_link(stack, visit, "halfway")
    page.get_by_label("Your name").fill("Bo")
    page.get_by_label("Reason").fill("the deploy is over")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text(
        re.compile("stumble failed.*Escalated", re.S)
    )
    timeline = stack.post(f"/api/incidents/{action['incidentId']}/resolve")["timeline"]
    [approved] = [entry for entry in timeline if entry["kind"] == "approved"]
    assert approved["text"].endswith(": the deploy is over") and approved["actor"] == "Bo (by link)"


def test_the_countdown_ticks_and_follows_a_colleagues_delay(stack, visit):
    action, page = follow_link(stack, visit, "ticking")
    page.route("**/decide/*", lambda route: route.abort())
    expect(page.get_by_text("Lazarus cannot be reached")).to_be_visible()
    left = page.locator("time")
    expect(left).not_to_have_text(left.inner_text())
    page.unroute("**/decide/*")
    page.get_by_label("Reason").fill("after lunch")
    press(page, "Delay 10m")
    expect(page.get_by_role("list")).to_contain_text("is delayed for 10m: after lunch")
    page.get_by_label("Reason").fill("half typed")
    stack.post(f"/api/actions/{action['id']}/delay", {"for": "150m"})
    expect(left).to_contain_text("2h")
    expect(page.get_by_role("button", name="Delay")).to_have_count(0)
    expect(page.get_by_label("Reason")).to_have_value("half typed")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_contain_text("It is rejected")
    stack.post(f"/api/incidents/{action['incidentId']}/resolve")


def test_after_a_modify_it_leads_to_the_new_plan(stack, visit):
    action, page = follow_link(stack, visit, "relinked", "disk_full")
    new = stack.post(f"/api/actions/{action['id']}/modify", {"rung": 2})
    expect(page.get_by_text(f"lazarus approve {new['id']}")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    page.get_by_role("link", name="Decide in the console").click()
    page.get_by_label("Operator token").fill(stack.token)
    page.keyboard.press("Enter")
    press(page, "Approve")
    stack.incident(target="relinked", status="RESOLVED")

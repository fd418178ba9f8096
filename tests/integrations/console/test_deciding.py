import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.integrations.console.conftest import card, press, update
from tests.support import wait_for


def test_a_countdown_ticks_on_the_servers_clock_and_can_be_delayed_and_approved(stack, visit):
    stack.report(component="counted", type="service_down")
    action = stack.action(target="counted")
    wrong = datetime.now(UTC) + timedelta(hours=3)
    page = visit(before=lambda page: page.clock.set_system_time(wrong))
    mine = card(page, "counted")
    expect(mine.locator("pre")).to_have_text(action["plan"])
    left = mine.locator(".deadline")
    expect(left).to_contain_text(re.compile("Approves itself in [345] min"))
    expect(left).not_to_have_text(left.inner_text())
    press(mine, "Delay")
    page.get_by_label("For how long").fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("for:")
    page.get_by_label("For how long").fill("150m")
    page.keyboard.press("Enter")
    expect(left).to_contain_text("in 2 h")
    assert not (stack.folder / "counted").exists()
    mine.get_by_role("button", name="Approve").press("Enter")
    assert stack.incident(target="counted", status="RESOLVED")["resolution"] == "verified"


def test_modify_then_approve_then_read_the_evidence_and_roll_back(stack, visit):
    stack.report(component="changed", type="disk_full")
    page = visit(f"#/incidents/{stack.action(target='changed')['incidentId']}")
    press(page, "Modify")
    page.get_by_label("Rung 2").check()
    page.get_by_label("depth").select_option("deep")
    press(page, "Propose this")
    expect(page.get_by_role("article")).to_contain_text("depth=deep")
    press(page, "Approve")
    stack.incident(target="changed", status="RESOLVED")
    update(page)
    story = re.compile("Reported.*replaced.*approved.*check:.*verify:.*Healed and verified", re.S)
    expect(page.locator(".timeline")).to_contain_text(story)
    press(page, "Roll back")
    press(page.get_by_role("dialog"), "Roll back")
    wait_for(lambda: not (stack.folder / "changed").exists())


def test_a_change_to_a_file_is_drawn_as_a_diff(stack, visit):
    (stack.folder / "settings.json").write_text('{\n"size": <b>oops</b>\n}')
    (stack.folder / "settings.json.bak").write_text('{\n"size": 1\n}')
    stack.report(component="settings", type="config_error")
    action = stack.action(lambda action: action["diff"], target="settings")
    page = visit()
    for path in ("", f"incidents/{action['incidentId']}"):
        page.goto(f"{stack.url}/#/{path}")
        removed, added = (page.locator(f"article pre .{tone}") for tone in ("removed", "added"))
        expect(removed).to_have_text(['-"size": <b>oops</b>'])
        expect(added).to_have_text(['+"size": 1'])
    colour = "line => getComputedStyle(line).color"
    assert len({line.evaluate(colour) for line in (removed, added, page.locator("h1"))}) == 3
    press(page, "Approve")
    assert stack.incident(target="settings", status="RESOLVED")["resolution"] == "verified"


def test_an_escalation_says_what_was_tried_and_can_be_taken_over(stack, visit):
    stack.report(component="hopeless", type="service_down")
    incident = stack.incident(target="hopeless", status="ESCALATED")
    page = visit()
    expect(card(page, "hopeless")).to_contain_text(re.compile("Restart service Failed.*Giving up"))
    press(card(page, "hopeless"), "Acknowledge")
    expect(card(page, "hopeless")).to_contain_text("operator has taken it over")
    page.goto(f"{stack.url}/#/incidents/{incident['id']}")
    for act in ("Mute", "Retry", "Resolve"):
        stack.incident(target="hopeless", status="ESCALATED")
        page.get_by_role("button", name=act).press("Enter")
        press(page.get_by_role("dialog"), act)
        expect(page.get_by_role("dialog")).to_have_count(0)
    after = stack.incident(target="hopeless", status="RESOLVED")
    kinds = {entry["kind"] for entry in after["timeline"]}
    assert {"acknowledged", "muted", "retried", "resolved"} <= kinds


def test_nothing_moves_under_the_pointer_and_a_late_click_is_explained(stack, visit):
    stack.report(component="steady", type="service_down")
    steady = stack.action(target="steady")
    page = visit()
    approve = card(page, "steady").get_by_role("button", name="Approve")
    approve.hover()
    place = approve.bounding_box()
    stack.report(component="urgent", type="service_down")
    stack.action(target="urgent")
    stack.post(f"/api/actions/{steady['id']}/reject")
    update(page)
    expect(page.get_by_text("There are updates")).to_be_visible()
    assert approve.bounding_box() == place
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("status")).to_contain_text("Too late")
    expect(page.get_by_role("article").first).to_contain_text("urgent")
    assert stack.action(target="urgent")["status"] == "AWAITING_APPROVAL"


def test_a_phone_fits_every_page_and_can_reject(stack, visit):
    stack.report("x" * 900, component="phone", type="service_down")
    action = stack.action(target="phone")
    page = visit(viewport={"width": 360, "height": 740}, has_touch=True, color_scheme="dark")
    card(page, "phone").get_by_role("button", name="Reject").tap()
    stack.action(target="phone", status="REJECTED")
    headings = {"incidents": "Incidents", f"incidents/{action['incidentId']}": "phone"}
    headings |= {"targets": "Targets", "trends": "Trends", "system": "itself", "": "need"}
    for path, heading in headings.items():
        page.goto(f"{stack.url}/#/{path}")
        expect(page.locator("h1")).to_contain_text(heading)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_hold_resume_reset_and_pause(stack, visit):
    def confirm(scope, act):
        press(scope, act)
        press(page.get_by_role("dialog"), act)

    page = visit("#/targets/held")
    held = page.get_by_role("main")
    confirm(held, "Hold")
    expect(held).to_contain_text("On hold")
    stack.report(component="held", type="service_down")
    stack.action(lambda action: action["waitingFor"], target="held")
    press(held, "End hold")
    stack.incident(target="held", status="RESOLVED")
    update(page)
    expect(held).to_contain_text("1 of 4 remedies")
    confirm(held, "Reset")
    expect(held).to_contain_text("0 of 4 remedies")
    page.goto(f"{stack.url}/#/targets")
    confirm(page, "Pause all healing")
    expect(page.get_by_text("All healing is paused")).to_be_visible()
    press(page, "Resume healing")
    wait_for(lambda: stack.get("/api/status")["paused"] is None)

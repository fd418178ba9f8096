import re
from datetime import datetime, timedelta

from playwright.sync_api import expect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.store.presence import Presence
from tests.integrations.console.conftest import press, update
from tests.integrations.console.crowded.conftest import HOST_TOKEN, marks, row, section
from tests.support import wait_for


def test_targets_are_counted_filtered_and_paged_and_none_loses_its_mark(stack, visit):
    escalated = {each["target"] for each in stack.incidents(status="ESCALATED")}
    assert len(escalated) > 30
    page = visit("#/targets")
    expect(page.locator(".tally")).to_contain_text("202 targets")
    expect(page.locator(".row").first).to_contain_text("Halted")
    page.get_by_role("link", name=f"{len(escalated)} Escalated").click()
    expect(page.get_by_text(f"1 to 25 of {len(escalated)}")).to_be_visible()
    shown = page.locator(".row b").all_inner_texts()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".row .badge", has_text="Escalated")).to_have_count(len(escalated) - 25)
    assert sorted(shown + page.locator(".row b").all_inner_texts()) == sorted(escalated)
    page.get_by_role("combobox", name="State").select_option("")
    page.get_by_role("searchbox").fill(" EDGE- ")
    expect(page.locator(".tally")).to_contain_text("9 of 202 targets")
    page.get_by_role("combobox", name="Team").select_option("search")
    teams = {each["name"]: each["team"] for each in stack.get("/api/targets")["items"]}
    wanted = [name for name, team in teams.items() if "edge-" in name and team == "search"]
    expect(page.locator(".row b")).to_have_text(wanted)
    page.reload()
    expect(page.locator(".row b")).to_have_text(wanted)


def test_each_state_looks_like_what_it_is(stack, visit):
    stack.post("/signals", {"type": "HEARTBEAT", "component": "nightly-0"})
    page, colours = visit(), {}
    for name, labels in {
        "service-0": ["Healthy"],
        "legacy-0": ["Not watched"],
        "service-3": ["On hold", "Healthy"],
        "service-5": ["Has errors"],
        "batch-0": ["Down", "Remedy waits", "Silenced"],
        "scanner-0": ["Down", "Has errors", "Observed only"],
        "edge-0": ["No worker", "Stale check"],
        "uploads-0": ["Over a limit", "Needs approval"],
        "nightly-1": ["Missed heartbeat", "Needs approval"],
        "nightly-0": ["Missed heartbeat", "Needs approval"],
    }.items():
        page.goto(f"{stack.url}/#/targets?q={name}")
        badges = row(page, name).locator(".badge")
        expect(badges).to_have_text(labels)
        colours[labels[0]] = badges.first.evaluate("badge => getComputedStyle(badge).color")
    apart = ("Healthy", "Not watched", "On hold", "Has errors", "Down")
    assert len({colours[label] for label in apart}) == len(apart)
    expect(row(page, "nightly-0")).to_contain_text("Nothing has been heard for")


def test_a_target_shows_its_checks_over_time(stack, visit):
    presence, now = Presence(stack.redis()), utcnow()
    for minutes in range(50, 20, -1):
        fault = "present" if 40 >= minutes > 35 else "gone"
        reading = {"at": now - timedelta(minutes=minutes), "fault": fault, "evidence": "<b>no</b>"}
        presence.note_probes({"edge-8": reading})
    page = visit("#/targets/edge-8")
    chart = page.get_by_role("img", name="The probe over time")
    expect(chart.locator("rect.over")).to_have_count(1)
    whole, failed = chart.bounding_box(), chart.locator("rect.over").bounding_box()
    assert round(60 * failed["width"] / whole["width"]) == 5
    page.get_by_text("Latest changes").click()
    expect(page.get_by_text("Failed for 5 min: <b>no</b>")).to_be_visible()
    expect(section(page, "Checks")).to_contain_text("nothing has probed it for 21m")
    page.goto(f"{stack.url}/#/targets/uploads-0")
    for period in ("24 hours", "1 hour"):
        page.get_by_role("link", name=period).click()
        expect(page.get_by_role("link", name=period)).to_have_attribute("aria-current", "true")
        over = page.get_by_role("img", name="File age over time").locator("rect.over")
        expect(over.last).to_be_visible()


def test_a_target_shows_its_dependencies_both_ways_and_its_history(stack, visit):
    page = visit("#/targets/billing-0")
    expect(page.get_by_text("It waits for the outage of ledger-0 to end")).to_be_visible()
    needed = section(page, "It depends on")
    expect(needed.locator(".row b")).to_have_text(["ledger-0", "database"])
    row(needed, "ledger-0").click()
    expect(section(page, "These depend on it").locator(".row")).to_have_count(6)
    expect(section(page, "Incidents").locator(".row").first).to_contain_text("ledger-0")
    page.goto(f"{stack.url}/#/targets/ledgr-0")
    expect(page.get_by_text(re.compile("There is no target 'ledgr-0'.*ledger-0"))).to_be_visible()


def test_an_instance_shows_its_parents_hold_and_the_parent_finds_its_incidents(visit):
    page = visit("#/targets/workers")
    expect(section(page, "Incidents").locator(".row")).to_have_count(2)
    row(section(page, "Instances"), "workers/w0").click()
    expect(page.locator("h1")).to_have_text("workers/w0")
    expect(section(page, "What holds it")).to_contain_text("Hold on workers by operator")
    expect(marks(page)).to_contain_text(["On hold"])


def test_a_halt_leads_to_its_emergency(visit):
    page = visit("#/targets/vault-1")
    page.get_by_role("link", name="an emergency").click()
    expect(page.get_by_role("article")).to_contain_text("this rung is EMERGENCY")


def test_one_hold_ends_and_a_colleagues_stays(stack, visit):
    for reason in ("mine", "theirs"):
        stack.post("/api/holds", {"target": "service-7", "for": "1h", "reason": reason})
    page = visit("#/targets/service-7")
    holds = section(page, "What holds it").get_by_role("listitem")
    press(holds.filter(has_text="mine"), "End hold")
    expect(holds).to_have_text([re.compile("theirs")])
    expect(section(page, "What operators did")).to_contain_text("ended a hold on service-7.")


def test_a_silence_says_what_it_covers_and_can_be_planned_and_ended(stack, visit):
    page = visit("#/targets/service-9", timezone_id="Asia/Tokyo")
    dialog = page.get_by_role("dialog")
    press(page, "Silence")
    expect(dialog).to_contain_text("It covers 1 of 200 targets: service-9.")
    dialog.get_by_label("Targets, such as").fill("workers/w0")
    expect(dialog).to_contain_text("some instances of workers")
    dialog.get_by_label("Targets, such as").fill("nonesuch")
    expect(dialog).to_contain_text("It covers no target")
    press(dialog, "Silence")
    expect(dialog).to_contain_text("Nothing matches target nonesuch")
    dialog.get_by_label("Targets, such as").fill("service-9, legacy-9*")
    expect(dialog).to_contain_text("It covers 2 of 200 targets")
    press(dialog, "Silence")
    expect(marks(page)).to_have_text(["Silenced", "Healthy"])
    page.get_by_role("link", name="Silence", exact=True).click()
    press(page.get_by_role("article").filter(has_text="service-9,"), "End silence")
    expect(page.get_by_role("article")).to_have_count(2)

    day = (utcnow() + timedelta(days=3)).date()
    press(page, "Silence")
    dialog.get_by_label("Hosts").fill("rack-1")
    dialog.get_by_label("From").fill(f"{day}T12:00")
    press(dialog, "Silence")
    planned = page.get_by_role("article").filter(has_text="rack-1")
    expect(planned).to_contain_text("Planned")
    [made] = [each for each in stack.get("/api/silences")["items"] if "host" in each["match"]]
    assert datetime.fromisoformat(made["since"]) == datetime.fromisoformat(f"{day}T03:00Z")
    press(planned, "Cancel silence")
    expect(planned).to_have_count(0)


def test_hosts_are_listed_as_they_come_and_go(stack, visit, tmp_path, monkeypatch):
    page = visit("#/hosts")
    host = row(page, "rack-1")
    expect(host.locator(".badge")).to_have_text("Never seen")
    monkeypatch.setitem(stack.env, "LAZARUS_HOST_TOKEN", HOST_TOKEN)
    running = stack.also_run("host", "rack-1", "--url", stack.url, "--data-dir", tmp_path)
    wait_for(lambda: stack.get("/api/hosts")["items"][-1]["state"] == "up", 90)
    update(page)
    expect(host.locator(".badge")).to_have_text("Up")
    host.click()
    expect(page.locator(".row .badge")).to_have_text(["Healthy"] * 3, timeout=90_000)
    row(page, "edge-1").click()
    expect(section(page, "Checks")).to_contain_text("accepts connections")
    expect(page.get_by_role("img", name="The probe over time").locator(".strong")).to_be_visible()
    expect(page.get_by_role("img", name="Disk over time").locator(".strong").last).to_be_visible()
    running.terminate()
    page.goto(f"{stack.url}/#/hosts")
    expect(host.locator(".badge")).to_have_text("Down")
    expect(host).to_contain_text("Last heard")

import statistics
import time
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from lazarus_tasks.model.base import ulid
from lazarus_tasks.store import search
from lazarus_tasks.store.history import History
from lazarus_tasks.store.incidents import OPEN, Incidents
from tests.integrations.console.conftest import press
from tests.support import T0, free_port, wait_for

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def test_it_updates_by_itself_around_what_is_being_typed_and_text_stays_text(stack, visit):
    page = visit("#/incidents")
    expect(page.get_by_label("Search")).to_be_visible()
    page.keyboard.type("/ONERROR=")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    stack.report(MARKUP, component="<i>markup", stackTrace=MARKUP, context={MARKUP: MARKUP})
    expect(page.locator(".row")).to_contain_text(MARKUP)
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("ONERROR=")
    expect(page.locator(".row .spark rect:not(.base)")).to_have_count(1)
    page.locator(".row").press("Enter")
    expect(page.locator(".message")).to_have_text(MARKUP)
    expect(page.locator("main img, main i")).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("ONERROR=")


def test_filters_and_paging(stack, visit):
    many = [{"message": "paged", "component": "many", "fingerprint": f"f{n}"} for n in range(30)]
    stack.post("/ingest", many)
    wait_for(lambda: len(stack.incidents(component="many")) == 30)
    page = visit("#/incidents?component=many")
    expect(page.locator(".row")).to_have_count(25)
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".row")).to_have_count(5)
    page.get_by_label("Status").select_option("Resolved")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    page.get_by_label("Status").select_option("Not resolved")
    expect(page.locator(".row")).to_have_count(25)


def test_a_long_search_says_how_far_it_looked_and_goes_on(stack, visit):
    stack.report("a needle far back", component="needle")
    stack.incident(component="needle")
    page, cursors = visit(), []

    def run_out_of_time(route):
        if len(cursors) == 8:
            return route.continue_()
        cursors.append(ulid())
        return route.fulfill(json={"items": [], "next": cursors[-1], "searchedBackTo": str(T0)})

    page.route("**/api/console/incidents?q=*", run_out_of_time)
    page.goto(f"{stack.url}/#/incidents?q=needle")
    expect(page.get_by_text("older incidents may match too")).to_be_visible()
    press(page, "Search further back")
    expect(page.locator(".row")).to_contain_text("a needle far back")
    expect(page.get_by_text("older incidents may match too")).to_have_count(0)


@pytest.fixture(scope="module")
def haystack(stack):
    with stack.mongo() as client:
        db = client.haystack
        Incidents(db).make_indexes()
        rows = [
            {
                "_id": ulid(),
                "key": n,
                "message": "Échec (a.b) [x" if n % 7 == 0 else "echec aXb",
                "component": f"app-{n % 3}",
                "status": "RESOLVED" if n % 2 else "NEW",
                "firstSeen": T0 + timedelta(minutes=n),
            }
            for n in range(60)
        ]
        db.incidents.insert_many(rows)
        yield search.Search(db), rows[::-1]


@pytest.mark.parametrize("patience", [0, 60])
@pytest.mark.parametrize(
    ("text", "filters", "wanted"),
    [
        ("", {}, lambda n: True),
        ("a.b", {}, lambda n: n % 7 == 0),
        ("[X  éCHEC", {}, lambda n: n % 7 == 0),
        ("(a app-1", {}, lambda n: n % 21 == 7),
        ("a.b", {"status": OPEN}, lambda n: n % 14 == 0),
        ("", {"status": "RESOLVED", "component": "app-0"}, lambda n: n % 6 == 3),
        ("nowhere", {}, lambda n: False),
    ],
)
def test_steps_miss_and_repeat_nothing(haystack, monkeypatch, patience, text, filters, wanted):
    monkeypatch.setattr(search, "STEP", 5)
    monkeypatch.setattr(search, "PATIENCE", patience)
    searcher, rows = haystack
    pages = [searcher.incidents(text, filters, 3, None)]
    while pages[-1].next:
        assert len(pages[-1].items) == 3 or pages[-1].searched_back_to
        pages.append(searcher.incidents(text, filters, 3, pages[-1].next))
    found = [item["id"] for page in pages for item in page.items]
    assert found == [row["_id"] for row in rows if wanted(row["key"])]


def test_an_id_finds_its_incident_at_once(haystack, monkeypatch):
    monkeypatch.setattr(search, "STEP", 5)
    monkeypatch.setattr(search, "PATIENCE", 0)
    searcher, rows = haystack
    oldest = rows[-1]["_id"]
    assert [item["id"] for item in searcher.incidents(f" {oldest} ", {}, 3, None).items] == [oldest]


def test_the_charts_agree_with_the_history(stack, visit):
    stack.report(component="charted", type="service_down")
    stack.incident(target="charted", status="RESOLVED")
    remedies = [a for a in stack.history() if a["actionType"] != "ROLLBACK" and a["decisive"]]
    verified = sum(attempt["status"] == "SUCCESS" for attempt in remedies)
    page = visit("#/trends")
    expect(page.get_by_text(f"{verified} of {len(remedies)} attempt")).to_be_visible()
    expect(page.get_by_role("img", name="Time to heal").locator(".strong").last).to_be_visible()
    [day] = stack.get("/api/console/trend", until=int(time.time()) + 1, step=86_400, count=1)[
        "items"
    ]
    times = [
        datetime.fromisoformat(i["resolvedAt"]) - datetime.fromisoformat(i["firstSeen"])
        for i in stack.incidents()
        if i["resolution"] == "verified" and not i["leadId"]
    ]
    assert day["medianMs"] == pytest.approx(statistics.median(times).total_seconds() * 1000)


@pytest.mark.parametrize(("stored", "at_once"), [(5, 6), (2000, 2000)])
def test_only_a_busy_days_rate_is_reused_and_only_for_a_minute(stack, stored, at_once):
    attempt = {"startedAt": T0, "completedAt": T0, "actionType": "X", "status": "SUCCESS"}
    since = T0 - timedelta(days=1)
    with stack.mongo() as client:
        history = History(client[f"day-of-{stored}"])
        history.collection.insert_many(dict(attempt) for _ in range(stored))
        history.running_rates(since)
        history.collection.insert_one(attempt)
        assert history.running_rates(since)["X"]["attempts"] == at_once
        assert history.running_rates(since + timedelta(minutes=1))["X"]["attempts"] == stored + 1


def test_dead_letters_are_shown(stack, visit):
    stack.send_task({"note": "no message in here"})
    letter = wait_for(lambda: stack.get("/api/dead-letters")["items"])[0]
    page = visit("#/system")
    expect(page.get_by_text(letter["error"])).to_be_visible()


def test_pages_that_cannot_be_delivered_are_shown(stack, visit):
    usual, nobody = stack.config.read_text(), f"http://127.0.0.1:{free_port()}/"
    stack.config.write_text(f"{usual}notifications: {{webhook: {{url: '{nobody}'}}}}\n")

    def failing():
        return stack.get("/api/status")["failingChannels"]

    def fails_to_page():
        # Until the worker has reloaded, a page is addressed to no channel.
        name = f"unheard-{ulid()}"
        stack.report(component=name, type="service_down")
        incident = stack.incident(component=name, status="ESCALATED")
        stack.post(f"/api/incidents/{incident['id']}/resolve")
        return failing()

    try:
        wait_for(fails_to_page)
        expect(visit().get_by_text("cannot be delivered. webhook: cannot connect")).to_be_visible()
    finally:
        stack.config.write_text(usual)
        wait_for(lambda: not failing())

import re
from datetime import timedelta

from playwright.sync_api import expect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.target import Breaker
from lazarus_tasks.store.states import Breakers, States
from tests.integrations.console.conftest import update
from tests.integrations.console.crowded.conftest import section
from tests.support import wait_for


def test_every_act_can_be_read_as_a_sentence_with_no_bare_id(stack, visit):
    action = stack.action(target="ledger-5")
    stack.post(f"/api/actions/{action['id']}/modify", {"rung": 1})
    for length in ("1h", "0s"):
        stack.post(f"/api/incidents/{action['incidentId']}/mute", {"for": length})
    for _ in range(25):
        hold = stack.post("/api/holds", {"target": "legacy-1", "for": "1h"})
        stack.http.delete(f"/api/holds/{hold['id']}", params={"target": "legacy-1"})
    page = visit("#/system")
    page.get_by_role("link", name="All of it").click()
    acts = page.locator(".journal p")
    expect(acts).to_have_count(50)
    said = acts.all_inner_texts()
    page.get_by_role("link", name="Older").click()
    expect(acts.first).to_have_text("operator unmuted the incident on ledger-5.")
    said += acts.all_inner_texts()
    assert len(said) == len(stack.get("/api/audit", limit=1000)["items"])
    assert not [text for text in said if re.search("[0-9A-Z]{26}|[{}]", text)]
    assert {
        "operator replaced RESTART_SERVICE on ledger-5, with rung 1.",
        "operator muted the incident on ledger-5 for 1h.",
        "operator rejected RESTART_SERVICE on ledger-1: Mine.",
        "operator delayed RESTART_SERVICE on indexer-1 by 3h.",
    } <= set(said)
    page.get_by_role("link", name="RESTART_SERVICE on ledger-1", exact=True).click()
    expect(page.locator("h1")).to_contain_text("ledger-1")


def test_a_degraded_part_says_why(stack, visit):
    redis, tripped = stack.redis(), Breaker(state="OPEN", changed_at=utcnow())
    breakers = Breakers(redis, States(redis))
    breakers.change("CLEAR_CACHE", "legacy-2", lambda _: (tripped, None), timedelta())
    healing = visit("#/system").locator("dl > div").filter(has_text="Healing")
    said = "Degraded.*rack-0.*breaker is open for CLEAR_CACHE on legacy-2"
    expect(healing).to_contain_text(re.compile(said))


def test_nothing_is_claimed_about_what_cannot_be_read_without_redis(stack, visit):
    page, redis = visit("#/system"), stack.redis()
    letters = section(page, "Dead letters")
    expect(letters).to_contain_text("1 message could not be used")
    usual = redis.config_get("maxmemory")["maxmemory"]
    redis.config_set("maxmemory", 1)
    try:
        update(page)
        expect(letters).to_contain_text("there may be more than are shown")
        expect(letters.get_by_role("listitem")).to_have_count(1)
        storage = page.locator("dl > div").filter(has_text="Storage")
        expect(storage).to_contain_text(re.compile("Unhealthy.*memory limit"))
    finally:
        redis.config_set("maxmemory", usual)
    wait_for(lambda: stack.http.get("/health").is_success)

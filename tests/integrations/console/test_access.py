import shlex

import httpx
import pytest
from playwright.sync_api import expect

from tests.integrations.console.conftest import READER, card, press, update
from tests.support import lazarus


def test_the_link_signs_in_and_the_token_leaves_the_address_bar(stack, visit):
    page = visit()
    assert stack.token not in page.url
    page.reload()
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("Operator token")).to_be_focused()
    assert page.evaluate("localStorage.length") == 0


def test_a_link_to_an_incident_survives_signing_in(stack, visit):
    stack.report("linked from a page", component="linked")
    page = visit(f"#/incidents/{stack.incident(component='linked')['id']}", token=None)
    for wrong in ("wrong", "нет"):
        page.get_by_label("Operator token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is not known")).to_be_visible()
    page.get_by_label("Operator token").fill(stack.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("linked from a page")).to_be_visible()
    page.goto(f"{stack.url}/#/incidents/nonsense")
    expect(page.get_by_text("There is no incident 'nonsense'")).to_be_visible()


def test_a_read_only_token_is_told_so(stack, visit):
    stack.report(component="guarded-by-token", type="service_down")
    stack.action(target="guarded-by-token")
    page = visit(token=READER)
    expect(page.get_by_text("Your token is read-only")).to_be_visible()
    expect(card(page, "guarded-by-token").get_by_role("button", name="Approve")).to_be_disabled()


def test_it_says_when_the_server_is_away_and_when_it_is_back(visit):
    page = visit()
    page.context.set_offline(True)
    update(page)
    expect(page.get_by_role("alert")).to_contain_text("Lazarus cannot be reached")
    page.context.set_offline(False)
    update(page)
    expect(page.locator("#offline")).to_be_empty()


def test_the_empty_state_gives_a_command_that_works_in_any_folder(stack, visit, tmp_path):
    def hide_other_tests_incidents(page):
        page.route("**/api/console/incidents*", lambda r: r.fulfill(json={"items": []}))

    page = visit(before=hide_other_tests_incidents)
    expect(page.get_by_role("heading", name="No errors yet")).to_be_visible()
    program, *arguments = shlex.split(page.locator("pre").first.inner_text())
    assert program == "lazarus" and lazarus(*arguments, cwd=tmp_path, env=stack.env).returncode == 0
    assert stack.incident(component="my-app")["message"] == "Hello, Lazarus"


def test_only_the_files_are_open_and_they_cannot_be_framed(stack):
    with httpx.Client(base_url=stack.url, trust_env=False) as stranger:
        policy = stranger.get("/").headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert stranger.get("/static/%2e%2e/console.py").status_code == 404
        for route in ("me", "attention", "incidents", "trend"):
            assert stranger.get(f"/api/console/{route}").status_code == 401


@pytest.mark.parametrize(
    "query",
    [
        *("incidents?after=x", "incidents?status=x", "incidents?limit=0", "incidents?q=%00"),
        *("trend?until=1&step=60&count=1", "trend?until=2000000000&step=0&count=1"),
    ],
)
def test_a_bad_query_is_refused_by_name(stack, query):
    answer = stack.http.get(f"/api/console/{query}")
    assert answer.status_code == 400
    assert answer.json()["error"].partition(":")[0] in query

"""A browser that a real Playwright program works in, and logs in to."""

import sys

import httpx
import pytest

from lazarus_tasks.healers.browser import cdp
from tests.integrations.healers.chromium import Chromium, declaration
from tests.support import wait_for
from tests.system.healers.support import Patient, end

# It reconnects at once, opens a tab of its own each time, and notices if anyone navigates it.
SCRAPER = """
import sys, time
from playwright.sync_api import Error, sync_playwright
with sync_playwright() as playwright, open("scraped", "a", buffering=1) as log:
    while True:
        try:
            page = playwright.chromium.connect_over_cdp(sys.argv[1]).contexts[0].new_page()
            while True:
                page.goto(sys.argv[2])
                page.evaluate("window.mine = true")
                page.wait_for_timeout(200)
                print(page.url if page.evaluate("window.mine") else "disturbed", file=log)
        except Error as error:
            if "interrupted" in str(error) or "ERR_ABORTED" in str(error):
                print("disturbed", file=log)
            time.sleep(0.05)
"""
LOGIN = """
import os, sys
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    browser = playwright.chromium.connect_over_cdp(os.environ["LAZARUS_CDP_URL"])
    with browser.contexts[0].new_page() as page:
        page.goto(sys.argv[1])
"""


@pytest.fixture
def declared(tmp_path, shop):
    return declaration(tmp_path, shop) | {"reopen": [f"{shop.url}/account"]}


@pytest.fixture
def chromium(run, declared, shop):
    chromium = Chromium(run, declared)
    chromium.log_in(shop)
    return chromium


def open_tabs(chromium):
    listed = httpx.get(f"http://127.0.0.1:{chromium.port}/json", trust_env=False).json()
    return sorted(tab["url"] for tab in listed if tab["url"].startswith(("http", "about")))


def test_a_scraper_that_reconnects_at_once_keeps_its_tab_and_gets_no_others(
    tmp_path, run, shop, declared, chromium
):
    account, log = f"{shop.url}/account", tmp_path / "scraped"
    it = Patient(tmp_path, **declared)

    def scrapes():
        before = len(log.read_text())
        wait_for(lambda: log.read_text()[before:].count(account) > 1, 60)

    log.touch()
    run([sys.executable, "-c", SCRAPER, f"http://127.0.0.1:{chromium.port}", account])
    scrapes()
    for _ in range(2):
        it.healer.tend(it.state_dir)
        end(it.healer.processes(it.state_dir))
        wait_for(lambda: not it.healer.processes(it.state_dir))
        respawn = it.jobs_of("chrome_crash", 1)[0]
        it.healer.apply(respawn)
        wait_for(lambda: f"{shop.url}/signin" in open_tabs(chromium), 60)
        restore = it.attempt("SESSION_RESTORE", "chrome_crash")
        assert restore.outcome == "verified", restore
        scrapes()
        wait_for(lambda: open_tabs(chromium) == ["about:blank", account])
    assert "disturbed" not in log.read_text()


@pytest.mark.parametrize("keep, left", [(None, False), (True, True)])
def test_an_applications_crashed_tab_is_replaced_only_on_request(
    tmp_path, shop, declared, chromium, keep, left
):
    account = f"{shop.url}/account"
    it = Patient(tmp_path, **declared, keepTabs=keep)
    with chromium.tab(account):
        it.healer.tend(it.state_dir)
    chromium.crash(account)
    assert it.attempt("CDP_RECONNECT", "chrome_crash").outcome == "verified"
    assert (account in chromium.tabs()) is left


def test_the_login_command_renews_a_session_that_the_site_ended(tmp_path, shop, declared, chromium):
    it = Patient(tmp_path, **declared, login=[sys.executable, "-c", LOGIN, f"{shop.url}/login"])
    it.healer.tend(it.state_dir)
    before = open_tabs(chromium)
    shop.session = "second"
    tried = it.attempt("SESSION_RESTORE", "session_expired")
    assert tried.outcome == "verified" and "/account loads again" in tried.said, tried
    wait_for(lambda: open_tabs(chromium) == before)

    # Also when the saved cookies are put back first, and turn out to be worthless.
    shop.session = "third"
    with cdp.connect(chromium.port, 30) as browser:
        browser.call("Storage.clearCookies")
    tried = it.attempt("SESSION_RESTORE", "session_expired")
    assert tried.outcome == "verified" and "/signin; ran" in tried.said, tried


def test_a_login_command_is_not_believed(tmp_path, shop, declared, chromium):
    shop.session = "second"
    useless = Patient(tmp_path, **declared, login=["true"])
    tried = useless.attempt("SESSION_RESTORE", "session_expired")
    assert tried.final and f"now leads to {shop.url}/signin" in tried.said

    unseen = Patient(tmp_path, **declared | {"reopen": []}, login=["true"])
    assert unseen.attempt("SESSION_RESTORE", "session_expired").outcome == "unverified"

import socket
import stat
from pathlib import Path

import psutil
import pytest

from lazarus_tasks.healers import Fault
from lazarus_tasks.healers.browser import cdp
from lazarus_tasks.healers.browser.allowed import allows
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.settings.load import ConfigError
from tests.integrations.healers.chromium import Chromium, declaration
from tests.support import free_port, wait_for
from tests.system.healers.support import Patient, end


@pytest.fixture
def declared(tmp_path, shop):
    return declaration(tmp_path, shop)


@pytest.fixture
def chromium(run, declared, shop):
    chromium = Chromium(run, declared)
    chromium.log_in(shop)
    return chromium


@pytest.fixture
def it(tmp_path, declared, chromium):
    it = Patient(tmp_path, **declared)
    it.healer.tend(it.state_dir)
    return it


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def outcomes(steps):
    return [step.outcome for step in steps]


def test_a_killed_browser_comes_back_logged_in_and_repeats_no_order(
    tmp_path, run, it, chromium, shop, declared
):
    beside = {"debugPort": free_port(), "profile": declared["profile"] + " 2"}
    neighbour = Chromium(run, declared | beside)
    chromium.open(f"{shop.url}/order?item=1")
    it.healer.tend(it.state_dir)
    [saved] = it.state_dir.glob("session-*.json")
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    end([chromium.process])
    lock = Path(declared["profile"], "SingletonLock")
    lock.unlink()
    lock.symlink_to("a-container-since-removed-7")
    assert "is not running" in it.health().evidence
    shop.requests.clear()

    [reconnect] = it.rung("chrome_crash", 0)
    assert (reconnect.outcome, reconnect.final) == ("failed", True)
    steps = it.rung("chrome_crash", 1)

    assert outcomes(steps) == ["verified", "verified"], steps
    assert chromium.evaluate(f"{shop.url}/account", "localStorage.cart") == '3 "pears" é'
    assert [r for r in shop.requests if "favicon" not in r] == ["GET /account"]
    assert "1 not under reopen stayed closed" in steps[1].said
    assert neighbour.process.poll() is None and neighbour.tabs()
    assert outcomes(it.rung("chrome_crash", 1)) == ["not_needed", "not_needed"]


def test_a_hung_browser_is_replaced_and_its_empty_successor_is_not_saved(
    tmp_path, it, chromium, shop, declared
):
    chromium.process.suspend()
    hasty = Patient(tmp_path, **declared | {"pingTimeout": "200ms"})
    assert "is hung" in hasty.health().evidence
    [reconnect] = Patient(tmp_path, **declared | {"pingTimeout": "5s"}).rung("chrome_crash", 0)
    assert reconnect.final and "has stayed silent" in reconnect.said
    chromium.process.resume()
    assert outcomes(it.rung("chrome_crash", 1)) == ["not_needed", "not_needed"]
    chromium.process.suspend()
    assert not hasty.well()

    job = it.jobs_of("chrome_crash", 1)[0]
    assert "ended the old browser" in it.healer.apply(job).message
    it.healer.tend(it.state_dir)

    assert chromium.process.wait(30) is not None
    assert it.attempt("SESSION_RESTORE", "chrome_crash").outcome == "verified"
    assert f"{shop.url}/account" in chromium.tabs()


def test_crashed_tabs_are_revived_without_posting_or_ordering_again(it, chromium, shop):
    account, order = f"{shop.url}/account", f"{shop.url}/order"
    assert it.attempt("CDP_RECONNECT", "chrome_crash").outcome == "not_needed"
    chromium.evaluate(account, "document.forms[0].submit()")
    wait_for(lambda: "POST /account" in shop.requests)
    chromium.open(order)
    chromium.crash(order)
    if chromium.tabs()[account] == "well":
        chromium.crash(account)
    assert f"the tab at {account} has crashed" in it.health().evidence
    shop.requests.clear()

    tried = it.attempt("CDP_RECONNECT", "chrome_crash")

    assert tried.outcome == "verified", tried
    assert [r for r in shop.requests if "favicon" not in r] == ["GET /account"]
    assert chromium.tabs() == {account: "well", "about:blank": "well"}
    assert chromium.process.poll() is None
    assert it.attempt("CDP_RECONNECT", "chrome_crash").outcome == "not_needed"


def test_a_hung_tab_is_replaced_only_if_it_may_be_loaded_again(tmp_path, chromium, shop, declared):
    account = f"{shop.url}/account"
    with chromium.tab(account) as (browser, session):
        spin = "r = new XMLHttpRequest(); r.open('GET', '/spinning', false); r.send(); for (;;);"
        browser.send("Runtime.evaluate", session, expression=spin)
        wait_for(lambda: "GET /spinning" in shop.requests)
    hasty = declared | {"pingTimeout": "1s"}
    wait_for(Patient(tmp_path, **hasty | {"reopen": []}).well)

    it = Patient(tmp_path, **hasty)
    wait_for(lambda: it.attempt("CDP_RECONNECT", "chrome_crash").outcome != "failed")

    assert chromium.evaluate(account, "localStorage.cart") == '3 "pears" é'


def test_a_lost_cookie_is_put_back_and_a_session_that_the_site_ended_is_a_failure(
    it, chromium, shop
):
    def lose_cookies():
        with cdp.connect(chromium.port, 30) as browser:
            browser.call("Storage.clearCookies")

    lose_cookies()
    # The watcher may save the logged-out browser before the report comes.
    it.healer.tend(it.state_dir)
    assert it.attempt("SESSION_RESTORE", "session_expired").outcome == "verified"
    again = it.attempt("SESSION_RESTORE", "session_expired")
    assert again.final and "log in again" in again.said

    lose_cookies()
    shop.session = "another"
    refused = it.attempt("SESSION_RESTORE", "session_expired")
    assert refused.outcome == "failed" and f"now leads to {shop.url}/signin" in refused.said


def test_the_application_is_asked_to_reconnect_once_the_session_is_back(
    tmp_path, chromium, declared
):
    it = Patient(tmp_path, **declared, directives=True)
    assert it.attempt("CDP_RECONNECT", "chrome_crash").outcome == "not_needed"
    first = it.attempt("CDP_RECONNECT", "cdp_disconnect")
    assert (first.outcome, first.asked.name) == ("verified", "CDP_RECONNECT")

    # An error from before that reconnect needs no other; a later one does.
    assert outcomes(it.rung("cdp_disconnect", 1)) == ["not_needed", "not_needed"]
    respawn, restore = it.rung("cdp_disconnect", 1, now=utcnow())

    assert (respawn.outcome, respawn.asked, restore.outcome) == ("verified", None, "verified")
    assert restore.asked.name == "CDP_RECONNECT"
    assert restore.asked.arguments["wsEndpoint"] != first.asked.arguments["wsEndpoint"]


def test_another_profiles_browser_on_the_port_is_neither_read_nor_killed(
    tmp_path, chromium, declared
):
    it = Patient(tmp_path, **declared | {"profile": "elsewhere"})
    assert "another profile" in it.health().evidence
    respawn = it.attempt("CHROME_RESPAWN", "chrome_crash")
    assert respawn.final and "choose a free debugPort" in respawn.said
    assert chromium.process.poll() is None
    assert not any("s3cr3t" in f.read_text() for f in it.state_dir.iterdir())


def test_a_known_browser_is_not_searched_for_but_its_successor_is(
    run, it, chromium, declared, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "pids", lambda: pytest.fail("every process was looked at"))
        assert it.well()
    end([chromium.process])
    Chromium(run, declared | {"profile": declared["profile"] + " 2"})
    assert "another profile" in it.health().evidence


def test_a_browser_that_found_its_port_taken_does_not_vouch_for_the_taker(
    tmp_path, run, chromium, declared
):
    ours = declared | {"profile": declared["profile"] + " 2"}
    second = Chromium(run, ours).process
    it = Patient(tmp_path, **ours)
    wait_for(lambda: it.healer.processes(it.state_dir), 60)
    if has_ipv6():
        wait_for(lambda: any(s.laddr.ip == "::1" for s in second.net_connections("tcp6")), 60)
    assert "another profile" in it.health().evidence


def test_a_browser_that_cannot_start_says_why(tmp_path, run, declared):
    launch = ["sh", "-c", "echo no display >&2; exit 1"]
    tried = Patient(tmp_path, **declared | {"launch": launch}).attempt("CHROME_RESPAWN")
    assert tried.outcome == "failed" and "exited 1: no display" in tried.said


def test_an_applications_own_browser_is_left_to_it(tmp_path):
    it = Patient(tmp_path, kind="browser", owner="app")
    assert it.health().fault is Fault.CANNOT_TELL
    respawn, restore = it.rung("chrome_crash", 1)
    assert (respawn.asked.name, respawn.outcome) == ("CHROME_RESPAWN", "verified")
    assert restore.outcome == "not_needed"
    assert it.attempt("SESSION_RESTORE", "session_expired").asked.name == "SESSION_RESTORE"

    managed = Patient(tmp_path, kind="browser", owner="app", restart=["touch", "restarted"])
    assert managed.attempt("CHROME_RESPAWN", "chrome_crash").outcome == "unverified"
    assert (tmp_path / "restarted").exists()


@pytest.mark.parametrize(
    ("pattern", "url", "allowed"),
    [
        ("https://a.test/reports/*", "https://a.test/reports/7?x=1", True),
        ("https://a.test/reports", "https://a.test/reports?order=1", False),
        ("https://A.test:443", "https://a.test/", True),
        ("https://a.test/find?q=*", "https://a.test/findXq=1", False),
        ("https://*.a.test/*", "https://b.a.test/x", True),
        ("https://*.a.test/*", "https://evil.test/b.a.test/x", False),
        ("https://a.test/*", "https://a.test@evil.test/", False),
        ("*", "http://a.test/", True),
        ("*", "javascript:order()", False),
    ],
)
def test_which_pages_may_be_loaded_again(pattern, url, allowed):
    assert allows([pattern], url) is allowed


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"launch": ["chromium"], "profile": "p"}, "needs debugPort"),
        ({"launch": ["chromium"], "debugPort": 1}, "needs profile"),
        ({"launch": ["c", "--user-data-dir=q"], "profile": "p", "debugPort": 1}, "leave out"),
        ({"debugPort": 1, "reopen": "a.test"}, "must be an address"),
    ],
)
def test_a_wrong_declaration_is_refused(tmp_path, keys, hint):
    with pytest.raises(ConfigError, match=hint):
        Patient(tmp_path, kind="browser", **keys)

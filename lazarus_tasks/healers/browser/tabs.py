"""Look at tabs, and bring broken ones back."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.browser.allowed import shown
from lazarus_tasks.healers.browser.cdp import Connection, Refused

BLANK = "about:blank"


@dataclass(frozen=True)
class Tab:
    id: str
    session: str
    url: str
    state: Literal["well", "crashed", "hung"]
    # The browser context, if it is not the profile's own: an incognito window, or Playwright's.
    private_context: str | None = None
    # Another client, such as Playwright, was attached to it.
    driven: bool = False


def survey(browser: Connection) -> list[Tab]:
    """A crashed tab is listed like any other, so each one is asked a question, all at once."""
    private = browser.call("Target.getBrowserContexts")["browserContextIds"]
    asked = []
    for page in browser.call("Target.getTargets")["targetInfos"]:
        if page["type"] == "page":
            # It may have been closed since it was listed.
            with suppress(Refused):
                session = browser.attach(page["targetId"])
                browser.send("Inspector.enable", session)
                question = browser.send("Runtime.evaluate", session, expression="1")
                asked.append((page, session, question))

    def state(session: str, question: int) -> Literal["well", "crashed", "hung"]:
        if browser.heard("Inspector.targetCrashed", session):
            return "crashed"
        closed = browser.heard("Inspector.detached", session)
        return "well" if closed or question in browser.answers else "hung"

    browser.wait(lambda: all(state(session, question) != "hung" for _, session, question in asked))
    return [
        Tab(
            page["targetId"],
            session,
            page["url"],
            state(session, question),
            page["browserContextId"] if page.get("browserContextId") in private else None,
            page["attached"],
        )
        for page, session, question in asked
    ]


def open_blank(browser: Connection, private_context: str | None = None, **how: bool) -> Tab:
    context = {"browserContextId": private_context} if private_context else {}
    opening = browser.send("Target.createTarget", url=BLANK, **context, **how)
    target = browser.result(opening, "opening a tab", max(browser.patience, 15))["targetId"]
    return Tab(target, browser.attach(target), BLANK, "well", private_context)


@contextmanager
def scratch(browser: Connection) -> Iterator[Tab]:
    """A tab of our own. Being hidden, it is no page to other clients, and ends with our socket."""
    tab = open_blank(browser, hidden=True, background=True)
    try:
        yield tab
    finally:
        close(browser, [tab])


def close(browser: Connection, closing: list[Tab]) -> None:
    for tab in closing:
        # Its application may have closed it already.
        with suppress(Refused):
            browser.call("Target.closeTarget", targetId=tab.id)
    # Tabs of one site can share a process, which stays stuck until the last of them has gone.
    stuck = [tab.session for tab in closing if tab.state == "hung"]
    browser.wait(lambda: all(browser.heard("Inspector.detached", session) for session in stuck))


def load(browser: Connection, tab: Tab, url: str, seconds: float) -> str:
    """Load the address afresh, and return where the tab ended up.

    By way of a blank page: reloading would send a form again, and an address that differs only
    in its fragment would load nothing.
    """
    for address in dict.fromkeys((BLANK, url)):
        going = browser.send("Page.navigate", tab.session, url=address)
        if failure := browser.result(going, f"loading {shown(address)}", seconds).get("errorText"):
            raise HealError(f"{shown(address)} could not be loaded: {failure}")
        reached = _arrival(browser, tab, address, seconds)
    return reached


def _arrival(browser: Connection, tab: Tab, address: str, seconds: float) -> str:
    """A navigation is answered before it takes effect, and another client can hold it up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        asking = browser.send("Runtime.evaluate", tab.session, expression="location.href")
        # It is refused while the page is being replaced.
        with suppress(Refused, KeyError):
            answer = browser.result(asking, f"the tab at {shown(address)}", seconds)
            if ((at := str(answer["result"]["value"])) == BLANK) == (address == BLANK):
                return at
        time.sleep(0.02)
    raise HealError(f"{shown(address)} could not be loaded: the tab did not get there")


def visit(browser: Connection, tab: Tab, url: str, seconds: float) -> str | None:
    """What went wrong, such as a redirect to a login form."""
    try:
        reached = shown(load(browser, tab, url, seconds))
    except HealError as error:
        return str(error)
    return None if reached == shown(url) else f"{shown(url)} now leads to {reached}"


def try_pages(browser: Connection, urls: list[str], seconds: float) -> dict[str, str]:
    """What went wrong, by address. No tab that is open is used, and none is left."""
    failures = {}
    for url in dict.fromkeys(urls):
        with scratch(browser) as tab:
            if failure := visit(browser, tab, url, seconds):
                failures[url] = failure
    return failures


def reopen(browser: Connection, urls: list[str], seconds: float) -> dict[str, str]:
    """As `try_pages`, but each address that works and has no tab gets one that stays."""
    missing = Counter(urls) - Counter(tab.url for tab in survey(browser))
    failures = try_pages(browser, [url for url in urls if url not in missing], seconds)
    for url in missing.elements():
        tab = open_blank(browser)
        if failure := visit(browser, tab, url, seconds):
            failures[url] = failure
            close(browser, [tab])
    return failures


def freed(browser: Connection, broken: list[Tab]) -> list[Tab]:
    """A new tab in place of each.

    A hung tab cannot navigate, and neither can a crashed one while Playwright is attached to it.
    """
    usable = [open_blank(browser, tab.private_context) for tab in broken]
    close(browser, broken)
    return usable

"""Chromium with a logged-in page, read by a Playwright scraper."""

from contextlib import suppress
from typing import Any

from drills.stack import ledger
from drills.stack.case import Due, Kind, Observer
from drills.stack.subject import DrillError, Subject, until, unused_port
from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.browser import cdp, tabs
from tests.integrations.healers import chromium

_RESPAWN = "CHROME_RESPAWN"


class Browser(Subject):
    family, program, ways = "browser", "scraper", ("sentry",)

    def prepare(self) -> None:
        if "BROWSER" not in self.env:
            self._debug_port = unused_port()
        self._launch = ledger.noting(
            _RESPAWN, *chromium.declaration(self.folder, self.shop)["launch"]
        )
        self.env |= {"BROWSER": f"http://127.0.0.1:{self._debug_port}", "SHOP": self.shop.url}

    def declaration(self) -> dict[str, Any]:
        return {
            "kind": "browser",
            "launch": self._launch,
            "debugPort": self._debug_port,
            "profile": str(self.folder / "profile"),
            "reopen": [f"{self.shop.url}/account"],
            "directives": True,
            "keepTabs": True,
            "watch": "2s",
            "cwd": str(self.folder),
            "env": {"HOME": str(self.folder)},
        }

    def start(self) -> None:
        own = [
            f"--remote-debugging-port={self._debug_port}",
            f"--user-data-dir={self.folder}/profile",
        ]
        self.spawn([*self._launch, *own])
        if not until(self._has_tab, 120):
            raise DrillError(f"Chromium did not start; see {self.folder / 'output'}")
        super().start()

    def damage(self) -> str | None:
        if problem := super().damage():
            return problem
        return None if self.ask("work") == "three pears" else "its localStorage is lost"

    def tell_tab(self, method: str) -> None:
        with cdp.connect(self._debug_port, 20) as browser:
            session = next(tab.session for tab in tabs.survey(browser) if "/account" in tab.url)
            sent = browser.send(method, session)
            browser.wait(
                lambda: sent in browser.answers or browser.heard("Inspector.targetCrashed", session)
            )

    def _has_tab(self) -> bool:
        with suppress(HealError), cdp.connect(self._debug_port, 20) as browser:
            return bool(tabs.survey(browser))
        return False


def killed(see: Observer, browser: Browser) -> None:
    browser.process(_RESPAWN).kill()
    see.await_heal(browser.works)


def frozen(see: Observer, browser: Browser) -> None:
    browser.process(_RESPAWN).suspend()
    see.await_heal(browser.works)


def tab_crashed(see: Observer, browser: Browser) -> None:
    browser.tell_tab("Page.crash")
    see.await_heal(browser.works)


def disconnected(see: Observer, browser: Browser) -> None:
    browser.ask("detach")
    see.await_heal(browser.works)


def cookies_lost(see: Observer, browser: Browser) -> None:
    browser.tell_tab("Network.clearBrowserCookies")
    see.await_heal(browser.works)


def falsely_dead(see: Observer, browser: Browser) -> None:
    browser.ask("complain", words=f"Chrome process {browser.process(_RESPAWN).pid} crashed")
    if page := see.await_page("INS-004"):
        see.dismiss(page)


_RELOAD = ("PAGE_LOAD", "CDP_RECONNECT")
# A respawn is three attempts, and a fifth within five minutes would be GUARDED.
KINDS = [
    Kind("browser-killed", Due.AUTO, 2, Browser, killed, (_RESPAWN, *_RELOAD), 8, cost=3),
    Kind("browser-frozen", Due.AUTO, 1, Browser, frozen, (_RESPAWN, *_RELOAD), 25, cost=3),
    Kind("tab-crashed", Due.AUTO, 2, Browser, tab_crashed, _RELOAD),
    Kind("browser-disconnected", Due.AUTO, 2, Browser, disconnected, ("CDP_RECONNECT",)),
    Kind("cookies-lost", Due.AUTO, 1, Browser, cookies_lost),
    Kind("INS-004-falsely-dead", Due.INSANITY, 2, Browser, falsely_dead, cost=0, once=True),
]

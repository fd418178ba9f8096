"""Cookies, localStorage and tabs: saved while the browser is well, and put back later."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from lazarus_tasks.healers.base import HealError
from lazarus_tasks.healers.browser import tabs
from lazarus_tasks.healers.browser.cdp import Connection, Refused, Silent
from lazarus_tasks.settings.home import write_private

# After this, a respawn whose restore never came no longer keeps the session from being saved.
_RESTORE_EXPECTED_WITHIN = 15 * 60
# The report of an expired session comes within this long of the loss, if it comes at all.
_LOSS_KEPT = 2 * 60
_READ_STORAGE = """[location.origin, Array.from(
    {length: localStorage.length}, (_, n) => localStorage.key(n)
).map(key => [key, localStorage.getItem(key)])]"""
_WRITE_STORAGE = """((origin, items, overwrite) => {
    if (location.origin !== origin) return false;
    for (const [key, value] of Object.entries(items))
        if (overwrite || localStorage.getItem(key) === null) localStorage.setItem(key, value);
    return true;
})(...JSON.parse(%s))"""


@dataclass(frozen=True)
class Session:
    cookies: list[dict[str, Any]] = field(default_factory=list)
    storage: dict[str, dict[str, str]] = field(default_factory=dict)
    urls: list[str] = field(default_factory=list)
    # An application was at work in the browser, and will open the tabs that it wants.
    driven: bool = False

    @classmethod
    def capture(cls, browser: Connection, open_tabs: list[tabs.Tab], earlier: "Session") -> Self:
        own = [tab for tab in open_tabs if not tab.private_context]
        storage = {}
        for tab in own:
            if found := _storage_of(browser, tab):
                storage[found[0]] = found[1]
        for origin, items in earlier.storage.items():
            # A tab that is busy just now still has its storage.
            if any(tab.url.startswith(f"{origin}/") for tab in own):
                storage.setdefault(origin, items)
        cookies = browser.call("Storage.getCookies")["cookies"]
        urls = [tab.url for tab in own if tab.url.startswith(("http:", "https:", "file:"))]
        storage = {origin: items for origin, items in storage.items() if items}
        return cls(cookies, storage, urls, any(tab.driven for tab in open_tabs))

    def live_cookies(self) -> list[dict[str, Any]]:
        return [c for c in self.cookies if c.get("session") or c["expires"] > time.time() + 1]

    def lost_from(self, now: "Session") -> bool:
        """Whether the browser lacks a cookie or a key that this session has."""
        return bool(self._cookies_not_in(now.cookies) or self.still_needed(now).storage)

    def still_needed(self, now: "Session") -> Self:
        """Without the storage that the browser still has, since writing it takes a tab."""
        lost = {
            origin: items
            for origin, items in self.storage.items()
            if items.keys() - now.storage.get(origin, {}).keys()
        }
        return replace(self, storage=lost)

    def put_back(self, browser: Connection, *, overwrite: bool, seconds: float) -> str:
        present = [] if overwrite else browser.call("Storage.getCookies")["cookies"]
        if cookies := self._cookies_not_in(present):
            try:
                browser.call("Storage.setCookies", cookies=cookies)
            except Refused:
                # One cookie that this browser will not take must not cost the others.
                for cookie in cookies:
                    with suppress(Refused):
                        browser.call("Storage.setCookies", cookies=[cookie])
        refused = self._cookies_not_in(browser.call("Storage.getCookies")["cookies"])
        if cookies and len(refused) == len(cookies):
            raise HealError("the browser took none of the saved cookies", final=True)
        if self.storage:
            _write_storage(browser, self.storage, overwrite, seconds)
        said = f"{len(cookies) - len(refused)} cookies, localStorage of {len(self.storage)} sites"
        return said + (f" ({len(refused)} cookies were refused)" if refused else "")

    def _cookies_not_in(self, others: list[dict[str, Any]]) -> list[dict[str, Any]]:
        def identity(cookie: dict[str, Any]) -> str:
            return repr([cookie.get(key) for key in ("name", "domain", "path", "partitionKey")])

        there = set(map(identity, others))
        return [cookie for cookie in self.live_cookies() if identity(cookie) not in there]


class Vault:
    """The saved session of one profile, readable by Lazarus's user alone."""

    def __init__(self, state_dir: Path, profile: object) -> None:
        name = hashlib.sha256(str(profile).encode()).hexdigest()[:12]
        self._file = state_dir / f"session-{name}.json"
        self._respawned = state_dir / f"session-{name}.unrestored"
        self._before_loss = state_dir / f"session-{name}.before-loss"

    def read(self) -> Session:
        return _read(self._file)

    def before_loss(self) -> Session:
        """A browser that has lost its login looks healthy, so it may have been saved that way."""
        lately = _younger(self._before_loss, _LOSS_KEPT)
        return _read(self._before_loss if lately else self._file)

    def save(self, session: Session) -> None:
        """A browser that has just been respawned is healthy and empty: that must not be saved."""
        if self.awaits_restore():
            return
        self._respawned.unlink(missing_ok=True)
        earlier = self.read()
        if earlier.lost_from(session):
            write_private(self._before_loss, _encoded(earlier))
        elif not _younger(self._before_loss, _LOSS_KEPT):
            self._before_loss.unlink(missing_ok=True)
        if session != earlier:
            write_private(self._file, _encoded(session))

    def expect_restore(self) -> None:
        write_private(self._respawned, b"")

    def awaits_restore(self) -> bool:
        return _younger(self._respawned, _RESTORE_EXPECTED_WITHIN)

    def restored(self, session: Session) -> None:
        write_private(self._file, _encoded(session))
        self._respawned.unlink(missing_ok=True)
        self._before_loss.unlink(missing_ok=True)


def _encoded(session: Session) -> bytes:
    return json.dumps(asdict(session)).encode()


def _read(file: Path) -> Session:
    try:
        return Session(**json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return Session()


def _younger(file: Path, seconds: float) -> bool:
    try:
        return time.time() - file.stat().st_mtime < seconds
    except FileNotFoundError:
        return False


def _storage_of(browser: Connection, tab: tabs.Tab) -> tuple[str, dict[str, str]] | None:
    if tab.state != "well" or not tab.url.startswith(("http:", "https:")):
        return None
    try:
        answer = browser.call(
            "Runtime.evaluate", tab.session, expression=_READ_STORAGE, returnByValue=True
        )
        origin, items = answer["result"]["value"]
        # The answer comes from the page's own scripts, which may not speak for another site.
        return (origin, dict(items)) if tab.url.startswith(f"{origin}/") else None
    except (Refused, Silent, KeyError, TypeError, ValueError):
        return None


def _write_storage(
    browser: Connection, storage: dict[str, dict[str, str]], overwrite: bool, seconds: float
) -> None:
    """Only a page of an origin can write its storage, so Lazarus serves the tab an empty one."""
    with tabs.scratch(browser) as tab:
        browser.send("Network.enable", tab.session)
        browser.send("Network.setBypassServiceWorker", tab.session, bypass=True)
        browser.result(browser.send("Fetch.enable", tab.session), "preparing a tab", seconds)
        for origin, items in storage.items():
            _visit_offline(browser, tab, origin, seconds)
            script = _WRITE_STORAGE % json.dumps(json.dumps([origin, items, overwrite]))
            writing = browser.send("Runtime.evaluate", tab.session, expression=script)
            if not browser.result(writing, "writing localStorage", seconds)["result"].get("value"):
                raise HealError(f"the localStorage of {origin} could not be written")


def _visit_offline(browser: Connection, tab: tabs.Tab, origin: str, seconds: float) -> None:
    going = browser.send("Page.navigate", tab.session, url=f"{origin}/")

    def arrived() -> bool:
        for request in browser.heard("Fetch.requestPaused", tab.session):
            browser.send(
                "Fetch.fulfillRequest",
                tab.session,
                requestId=request["requestId"],
                responseCode=200,
                responseHeaders=[{"name": "Content-Type", "value": "text/html"}],
                body="",
            )
        browser.events.clear()
        return going in browser.answers

    browser.wait(arrived, seconds)

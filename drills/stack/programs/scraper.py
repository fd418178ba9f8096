"""A Playwright scraper that reads a logged-in page in a browser that it did not start."""

import os
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import urlopen

from playwright.sync_api import Browser, Error, sync_playwright

from drills.stack.ledger import note
from drills.stack.programs.app import App
from drills.stack.programs.reporting import NAME
from lazarus_tasks.client import Client, Directive

_READ = """async () => [
    (await fetch('/account')).url, localStorage.cart, performance.timeOrigin / 1000
]"""


class Scraper(App):
    # Playwright belongs to the thread that started it.
    threaded = False

    def __init__(self) -> None:
        self._playwright = sync_playwright().start()
        self._browser: Browser | None = None
        self.on_attach(os.environ["BROWSER"])
        self._page.goto(f"{os.environ['SHOP']}/login")
        self._page.evaluate("localStorage.cart = 'three pears'")
        self._loaded = self._page.evaluate(_READ)[2]

    def connect(self, addresses: dict[str, str]) -> None:
        super().connect(addresses)
        Client(NAME, url=addresses["url"], spool_dir="spool").listen({"CDP_RECONNECT": self._obey})

    def on_attach(self, endpoint: str) -> None:
        self.on_detach()
        self._browser = self._playwright.chromium.connect_over_cdp(endpoint)
        pages = self._browser.contexts[0].pages
        self._page = next((page for page in pages if "/account" in page.url), pages[0])

    def on_detach(self) -> None:
        if self._browser:
            with suppress(Error):
                self._browser.close()

    def on_work(self) -> str:
        reached, cart, loaded = self._page.evaluate(_READ)
        if abs(loaded - self._loaded) > 0.1:
            self._loaded = loaded
            note("PAGE_LOAD", at=loaded)
        if not reached.endswith("/account"):
            raise RuntimeError(f"The session has expired: /account led to {reached}")
        return str(cart)

    def _obey(self, directive: Directive) -> None:
        note(directive.name)
        query = urlencode({"endpoint": directive.arguments["wsEndpoint"]})
        urlopen(f"http://127.0.0.1:{os.environ['PORT']}/attach?{query}", timeout=25).close()


if __name__ == "__main__":
    Scraper().serve()

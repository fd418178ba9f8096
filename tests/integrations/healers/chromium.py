"""A real Chromium, and a shop to be logged in to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lazarus_tasks.healers.browser import cdp, tabs
from tests.support import free_port, tool, wait_for


def declaration(folder, shop):
    return {
        "kind": "browser",
        "launch": [
            tool("chromium", on_path=True),
            "--headless",
            "--no-sandbox",
            "--no-first-run",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--password-store=basic",
            "about:blank",
        ],
        "debugPort": free_port(),
        "profile": str(folder / "the profile"),
        "reopen": [f"{shop.url}/account*"],
        "env": {"HOME": str(folder)},
        "pingTimeout": "15s",
        "readyWithin": "60s",
    }


class Chromium:
    def __init__(self, run, declared):
        self.port = declared["debugPort"]
        own = [f"--remote-debugging-port={self.port}", f"--user-data-dir={declared['profile']}"]
        env = {"PATH": "/usr/bin:/bin", **declared["env"]}
        self.process = run([*declared["launch"], *own], env=env)
        wait_for(self._is_up, 60)

    def _is_up(self):
        try:
            return self.tabs()
        except (cdp.Unreachable, cdp.Silent):
            return False

    def tabs(self):
        with cdp.connect(self.port, 30) as browser:
            return {tab.url: tab.state for tab in tabs.survey(browser)}

    def open(self, url):
        with cdp.connect(self.port, 30) as browser:
            tabs.load(browser, tabs.open_blank(browser), url, 30)

    @contextmanager
    def tab(self, url):
        with cdp.connect(self.port, 30) as browser:
            yield browser, next(tab for tab in tabs.survey(browser) if tab.url == url).session

    def evaluate(self, url, script):
        with self.tab(url) as (browser, session):
            return browser.call("Runtime.evaluate", session, expression=script)["result"].get(
                "value"
            )

    def crash(self, url):
        with self.tab(url) as (browser, session):
            browser.send("Page.crash", session)
            assert browser.wait(lambda: browser.heard("Inspector.targetCrashed", session))

    def log_in(self, shop):
        self.open(f"{shop.url}/login")
        assert self.evaluate(f"{shop.url}/account", "localStorage.cart = '3 \"pears\" é'")


class Shop(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pages)
        self.url, self.requests, self.session = f"http://127.0.0.1:{self.server_port}", [], "s3cr3t"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        cookie, headers = f"sid={self.server.session}", {"Content-Type": "text/html"}
        if self.path == "/login":
            headers |= {"Set-Cookie": f"{cookie}; HttpOnly", "Location": "/account"}
        elif self.path == "/account" and cookie not in self.headers.get("Cookie", ""):
            headers |= {"Location": "/signin"}
        self.send_response(302 if "Location" in headers else 200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"<title>shop</title><form method=post></form>")

    do_POST = do_GET

    def log_message(self, *words):
        pass

"""Behind a real nginx, with TLS, a path prefix, and a sign-in of the proxy's own by cookie."""

import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.stages.notify import links
from lazarus_tasks.store.outbox import Outbox
from tests.integrations.console.conftest import press
from tests.integrations.console.crowded.conftest import PUBLIC, PUBLIC_PORT, marks
from tests.support import tool, wait_for
from tests.system.healers.certificates import certificate

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_certificate site.pem; ssl_certificate_key site.pem;
    location = /login {
      add_header Set-Cookie "sso=yes; Secure; HttpOnly; SameSite=Lax";
      default_type text/plain;
      return 200 "Welcome";
    }
    if ($uri = /login) { break; }
    if ($cookie_sso != yes) { return 403; }
    %s
  }
}
"""
# By the target whose remedy is approved through it.
WAYS = {
    "ledger-10": "location /tools/lazarus/ { proxy_pass URL/; }",
    "ledger-11": "location /tools/lazarus/ { proxy_pass URL/; proxy_set_header Host $host; }",
    "ledger-12": "location /tools/ { proxy_pass URL; proxy_set_header Host $http_host; }",
}


@contextmanager
def proxy(folder, location):
    def listens():
        assert nginx.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", PUBLIC_PORT)) == 0

    certificate(folder / "site.pem", 1)
    (folder / "nginx.conf").write_text(NGINX % (PUBLIC_PORT, location))
    with subprocess.Popen(
        [tool("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    ) as nginx:
        try:
            wait_for(listens)
            yield
        finally:
            nginx.terminate()


@pytest.mark.parametrize("target", WAYS)
def test_the_console_and_an_approval_link_work(stack, browser, tmp_path, target):
    action, strays = stack.action(target=target), []
    with stack.mongo() as client:
        ticket = links.sign(
            Outbox(client.get_default_database()).link_key(), action["id"], utcnow()
        )
    with (
        proxy(tmp_path, WAYS[target].replace("URL", stack.url)),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        assert page.goto(f"{PUBLIC}/").status == 403
        page.goto(f"https://ops.test:{PUBLIC_PORT}/login")
        page.on("pageerror", strays.append)
        page.on("response", lambda r: r.url.startswith(PUBLIC) or strays.append(r.url))

        page.goto(f"{PUBLIC}/decide/{ticket}")
        page.get_by_role("button", name="Approve").click()
        approved = stack.action(lambda each: each["approvedBy"], target=target)
        assert approved["approvedBy"] == "someone (by link)"
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        assert page.url == f"{PUBLIC}/decide/{ticket}"

        page.goto(f"{PUBLIC}#/targets/workers%2Fw1")
        page.get_by_label("Operator token").fill(stack.token)
        press(page, "Sign in")
        expect(page.locator("h1")).to_have_text("workers/w1")
        page.goto(f"{PUBLIC}/#/targets/{target}")
        page.reload()
        press(page, "Hold")
        press(page.get_by_role("dialog"), "Hold")
        expect(marks(page)).to_contain_text(["On hold"])
        assert [cookie["name"] for cookie in context.cookies()] == ["sso"]
        assert page.evaluate("Object.keys(localStorage)") == ["lazarus.token/tools/lazarus"]
        press(page, "Sign out")
        page.goto(f"{PUBLIC}/#token={stack.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert page.url == f"{PUBLIC}/#/"
    assert not [stray for stray in strays if not str(stray).endswith("favicon.ico")]

"""One real Lazarus and one real Chromium. Each test breaks a target of its own."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.stack import Stack
from tests.support import tool

READER = "a-token-that-only-reads"
FLAGS = [
    # Each window would draw two hidden address bar menus, which cost more than the test itself.
    # This replaces Playwright's own list, of which the last two matter here.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "PaintHolding,DestroyProfileOnBrowserClose",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP ops.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=30_000)


def service(name, safety="AUTO", restart="touch"):
    own = {"command": ["touch", name], "undo": ["rm", name], "safety": safety}
    return {
        "kind": "service",
        "restart": [restart, name],
        "probe": {"command": ["test", "-e", name]},
        "ladders": {
            "service_down": [{"do": "RESTART_SERVICE", "safety": safety, "attempts": 1}],
            "disk_full": [
                {"do": "RESTART_SERVICE", "safety": safety},
                own | {"parameters": {"depth": ["light", "deep"]}},
            ],
        },
    }


def with_steps(name, *steps, safety="AUTO"):
    rung = {"do": list(steps), "safety": safety, "attempts": 1}
    return service(name) | {"ladders": {"service_down": [rung]}}


def outage_targets():
    talk = {"name": "talk", "command": ["seq", "-f", "line %g", "30"]}
    fail = {"name": "stumble", "command": ["sh", "-c", "echo first; echo second >&2; exit 3"]}
    release = {"current": ["cat", "release.txt"]}
    return {
        "store": service("store", "MANUAL"),
        "front": service("front") | {"dependsOn": ["store"]},
        "talkative": with_steps("talkative", talk, fail) | {"logs": ["talkative.log"]},
        "released": service("released", "MANUAL") | {"release": release, "watch": "1s"},
        "ailing": service("ailing") | {"watch": "1h", "probe": {"command": ["true"]}},
        "halfway": with_steps("halfway", talk, fail, safety="MANUAL"),
        "rewritten": service("rewritten", restart="false"),
        "spent": service("spent", restart="false") | {"budget": {"max": 1, "per": "1h"}},
        "emptied": with_steps("emptied", "CLEAR_CACHE") | {"cache": {"folders": ["no-cache"]}},
        "unproven": {key: value for key, value in service("unproven").items() if key != "probe"},
        **{name: service(name) for name in ("stopped", "shared")},
        **{
            name: service(name, "MANUAL")
            for name in ("undone", "tuned", "raced", "relinked", "previewed")
        },
        **{name: service(name, "GUARDED") for name in ("hasty", "ticking")},
    }


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    manual = ("changed", "steady", "guarded-by-token", "phone")
    config = {
        "decision": {"autoApproveTimeout": "5m"},
        "operators": {"robin": {"token": READER, "readOnly": True}},
        "targets": {name: service(name, "MANUAL") for name in manual}
        | {name: service(name, "GUARDED") for name in ("counted", "urgent")}
        | {"hopeless": service("hopeless", restart="false")}
        | {name: service(name) for name in ("held", "charted")}
        | outage_targets()
        | {"settings": {"kind": "file", "path": "settings.json"}},
    }
    folder = tmp_path_factory.mktemp("console")
    (folder / "released").touch()
    (folder / "release.txt").write_text("v1")
    with Stack(folder, config) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    program = tool("chromium", on_path=True)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(stack, browser):
    """Opens the console, and fails the test on a script error or a request to anywhere else."""
    contexts, faults = [], []

    def open_page(path="", token=stack.token, before=lambda _: None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(stack.url) or faults.append(r.url))
        before(page)
        page.goto(f"{stack.url}/#token={token}" if token else f"{stack.url}/{path}")
        if token:
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            if path:
                page.goto(f"{stack.url}/{path}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def update(page):
    """Ask for the update that would come by itself within two seconds."""
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def card(page, name):
    return page.get_by_role("article").filter(has=page.get_by_text(name, exact=True))

import httpx

from lazarus_tasks.stages.notify import links
from tests.support import T0, wait_for
from tests.system.operate.conftest import breaks, is_up

MARKUP = "<script>alert(1)</script> {{ 7*7 }}"


def asked(stack, hooks, name, message="bad setting"):
    incident = breaks(stack, name, "config_error", message)
    return hooks.first(kind="approval_required", incidentId=incident["id"])


def call(method, link, **form):
    """With no token."""
    return httpx.request(
        method, link, data=form, follow_redirects=True, trust_env=False, timeout=60
    )


def test_the_page_shows_the_change_to_a_file(stack, hooks):
    (stack.folder / "edited.json.bak").write_text("[1]")
    link = asked(stack, hooks, "edited")["link"]
    wait_for(lambda: "\n+[1]</pre>" in call("GET", link).text)
    assert "It is rejected" in call("POST", link, decision="reject").text


def test_opening_a_link_decides_nothing_and_its_form_approves_once(stack, hooks):
    notice = asked(stack, hooks, "linked", MARKUP)
    assert notice["title"].startswith("Approve RESTART_SERVICE on linked")
    assert f"lazarus approve {notice['actionId']}" in notice["body"]
    page = call("GET", notice["link"] + "?decision=approve")
    assert "touch linked.up" in page.text and "&lt;script&gt;" in page.text
    assert "<script>" not in page.text and "{{ 7*7 }}" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert stack.get(f"/api/actions/{notice['actionId']}")["status"] == "AWAITING_APPROVAL"

    assert "approved by Bo" in call("POST", notice["link"], decision="approve", name="Bo").text
    stack.incident(component="linked", status="RESOLVED")
    assert is_up(stack, "linked")
    late = call("POST", notice["link"], decision="reject")
    assert late.status_code == 409 and "Too late" in late.text and "<form" not in late.text
    [act] = [
        act for act in stack.get("/api/audit")["items"] if act["subject"] == notice["actionId"]
    ]
    assert (act["actor"], act["act"]) == ("Bo (by link)", "approve")

    hooks.first(kind="all_clear", incidentId=notice["incidentId"])
    wait_for(
        lambda: "approval_required: Approve RESTART_SERVICE on linked" in stack.log.read_text()
    )
    assert notice["link"].rpartition(".")[2] not in stack.log.read_text()


def test_a_link_delays_and_rejects_and_a_spoilt_one_does_nothing(stack, hooks):
    notice = asked(stack, hooks, "refused")
    link, action = notice["link"], f"/api/actions/{notice['actionId']}"
    with stack.mongo() as client:
        key = client.lazarus.meta.find_one({"_id": "linkKey"})["value"]
    old = f"{stack.url}/decide/{links.sign(key, notice['actionId'], T0.replace(year=2020))}"
    for address, status in ((link[:-1], 404), (old, 410)):
        for method in ("GET", "POST"):
            answer = call(method, address, decision="approve")
            assert answer.status_code == status and "refused.up" not in answer.text
    assert call("POST", link, decision="maybe").status_code == 400

    assert "asked again in" in call("POST", link, decision="delay").text
    assert stack.get(action)["status"] == "AWAITING_APPROVAL"
    assert "not now" in call("POST", link, decision="reject", reason="not now").text
    assert stack.get(action)["status"] == "REJECTED" and not is_up(stack, "refused")

import pytest
from apprise.plugins import opsgenie, pagerduty

from lazarus_tasks.notify.channels import Undelivered, deliver
from tests.system.notify.conftest import LINK, MARKUP, notice
from tests.system.notify.pagers import KEY, Opsgenie, PagerDuty


@pytest.fixture(params=["pagerduty", "opsgenie", "pagerduty://", "opsgenie://"])
def pager(request, server, channel, monkeypatch):
    """Gives a channel with that key. `server.answer` has the alerts."""
    base, kind = f"http://{server.host}", request.param
    server.answer = PagerDuty() if kind.startswith("pagerduty") else Opsgenie()
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"{base}/v2/enqueue")
    monkeypatch.setitem(opsgenie.OPSGENIE_API_LOOKUP, "us", f"{base}/v2/alerts")
    return lambda key=KEY: {
        "pagerduty": lambda: channel(kind, routingKey=key, apiUrl=base),
        "opsgenie": lambda: channel(kind, apiKey=key, apiUrl=base),
        "pagerduty://": lambda: channel("apprise", url=f"{kind}{key}@unused"),
        "opsgenie://": lambda: channel("apprise", url=f"{kind}{key}"),
    }[kind]()


def about(outage, kind="escalated", reminder=False, **fields):
    return notice(kind, data={"outageId": outage, "reminder": reminder}, **fields)


def test_an_outage_is_one_alert_that_is_updated_and_resolved(server, pager):
    deliver(pager(), about("O1", "approval_required", title="Approve it"))
    deliver(pager(), about("O2"))
    deliver(pager(), about("O1", reminder=True, title="Reminder. It gave up"))
    first, second = server.answer.alerts
    assert (first["count"], first["open"]) == (2, True) and "It gave up" in first["text"]
    deliver(pager(), about("O1", "all_clear"))
    assert (first["open"], second["open"], len(server.answer.alerts)) == (False, True, 2)


def test_a_part_of_lazarus_that_is_back_resolves_its_alert(server, pager):
    for over in (False, True):
        data = {"alertKey": "Redis", "over": over}
        deliver(pager(), notice("system", id=f"N{over}", incident_id=None, data=data))
        assert [alert["open"] for alert in server.answer.alerts] == [not over]


def test_long_text_is_cut_to_fit_and_keeps_its_link(server, pager):
    deliver(pager(), about("O1", "emergency", title=MARKUP * 20, body=MARKUP * 900))
    [alert] = server.answer.alerts
    assert LINK in str(alert) and "<img" not in alert.get("description", "")


@pytest.mark.parametrize("kind", ["escalated", "all_clear"])
def test_a_refusal_is_no_delivery_and_shows_no_key(pager, kind):
    with pytest.raises(Undelivered) as caught:
        deliver(pager("f" * 32), about("O1", kind))
    assert "fff" not in str(caught.value)


def test_a_pager_takes_only_what_needs_a_person(pager):
    kinds = {"emergency", "approval_required", "escalated", "all_clear", "system"}
    assert pager().kinds == kinds


@pytest.mark.parametrize(("kind", "field"), [("slack", "text"), ("discord", "content")])
def test_a_chat_message_names_its_outage(server, channel, kind, field):
    deliver(channel(kind, url=server.url), about("01OUTAGE", body="x" * 9000))
    assert "\nOutage 01OUTAGE\n" in server.requests[0].json[field]

import pytest

from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify import routing
from lazarus_tasks.operate import on_call
from lazarus_tasks.settings.load import ConfigError
from tests.support import T0, settings_from
from tests.unit.outage.site import service

TARGETS = {
    "checkout": service(team="payments"),
    "search": service(match={"environment": "staging"}),
    "agents": service(each="instance"),
}
PAY = {"match": {"team": "payments"}}
REST, LATER = {"fallback": True}, {"unansweredFor": "10m"}


@pytest.fixture
def having(tmp_path):
    def settings(**channels):
        hook = {"type": "webhook", "url": "http://127.0.0.1:1"}
        listed = [hook | {"name": name} | keys for name, keys in channels.items()]
        config = {"targets": TARGETS, "notifications": {"channels": [{"type": "log"}, *listed]}}
        return settings_from(tmp_path, config)

    return settings


def told(settings, kind="escalated", paged=(), **data):
    notice = Notice(id="1", kind=kind, at=T0, title="", body="", data=data)
    return [c.name for c in routing.recipients(settings, notice, paged) if c.reaches_person]


@pytest.mark.parametrize(
    ("match", "data", "fits"),
    [
        ({"team": "payments"}, {"target": "checkout"}, True),
        ({"team": "payments"}, {"target": "search"}, False),
        ({"team": "*"}, {"target": "search"}, False),
        ({"target": ["db", "Check*"]}, {"target": "checkout"}, True),
        ({"target": "agents"}, {"target": "agents/a1"}, True),
        ({"target": "agents/a2"}, {"target": "agents/a1"}, False),
        ({"target": "*"}, {"target": None}, False),
        ({"environment": "prod*"}, {"environment": "production"}, True),
        ({"environment": "staging"}, {"target": "search", "environment": ""}, True),
        ({"environment": "staging"}, {"target": "checkout", "environment": ""}, False),
        ({"severity": "critical"}, {"severity": "CRITICAL"}, True),
        ({"severity": "critical"}, {"severity": "ERROR"}, False),
        ({"team": "payments", "severity": "critical"}, {"target": "checkout"}, False),
    ],
)
def test_a_match_selects(having, match, data, fits):
    assert told(having(own={"match": match}, rest=REST), **data) == ["own" if fits else "rest"]


@pytest.mark.parametrize(
    ("channels", "kind", "target", "names"),
    [
        ({"pay": PAY, "all": {}}, "escalated", "checkout", ["pay", "all"]),
        ({"pay": PAY, "all": {}}, "escalated", "search", ["all"]),
        ({"pay": PAY, "all": {}, "rest": REST}, "escalated", "search", ["all", "rest"]),
        ({"pay": PAY, "boss": LATER}, "escalated", "search", ["pay"]),
        ({"pay": PAY}, "guarded", "search", ["pay"]),
        ({"pay": PAY}, "system", None, ["pay"]),
        ({"pay": PAY}, "digest", None, []),
        ({"boss": LATER}, "escalated", "search", ["boss"]),
        ({"pay": PAY | {"url": "${UNSET}"}, "rest": REST}, "escalated", "checkout", ["rest"]),
        ({"pay": PAY | {"events": "digest"}, "rest": REST}, "escalated", "checkout", ["rest"]),
    ],
)
def test_a_page_always_reaches_someone(having, channels, kind, target, names):
    assert told(having(**channels), kind, target=target) == names


def test_whoever_was_paged_hears_the_rest(having):
    settings = having(grave={"match": {"severity": "CRITICAL"}}, rest=REST, boss=LATER)
    assert told(settings, paged=["grave", "boss"], severity="ERROR") == ["grave", "boss"]
    assert told(settings, paged=["rest"], severity="CRITICAL") == ["grave", "rest"]
    assert told(settings, "all_clear", ["grave"], severity="ERROR") == ["grave"]
    assert told(settings, "all_clear", ["rest"], severity="CRITICAL") == ["rest"]
    assert told(settings, "all_clear", ["removed", "boss"], severity="ERROR") == ["rest", "boss"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"match": {}}, "needs one of"),
        ({"match": {"teem": "a"}}, "did you mean team"),
        ({"match": {"severity": "dire"}}, "dire"),
        (PAY | REST, "cannot be used with"),
        (LATER | {"events": "digest"}, "takes pages"),
    ],
)
def test_a_mistake_is_named(having, keys, problem):
    with pytest.raises(ConfigError, match=problem):
        having(one=keys)


def test_check_says_who_is_paged_for_each_target(having):
    grave = {"match": {"severity": "CRITICAL", "target": "search"}}
    settings = having(pay=PAY, grave=grave, rest=REST, boss=LATER | PAY)
    assert {text for _, text in on_call.who_is_paged(settings)} == {
        "For checkout: pages go to pay, and after 10m unanswered to boss",
        "For search: pages go to rest; if CRITICAL, pages go to grave",
        "For agents, and for an error with no target: pages go to rest",
    }


def test_check_warns_of_a_match_that_fits_nothing(having):
    lines = list(on_call.who_is_paged(having(pay={"match": {"team": "paiments"}})))
    assert [level for level, _ in lines] == ["warning", "warning"]
    assert "no `match` fits" in lines[0][1] and "pay fits no target" in lines[1][1]

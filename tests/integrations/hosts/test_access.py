"""What a host's token can and cannot do, and whom a host will talk to."""

import httpx
import pytest

from lazarus_tasks.model.base import utcnow
from tests.integrations.hosts.conftest import INGEST_TOKEN
from tests.integrations.hosts.fleet import token_of
from tests.stack import clean_environment
from tests.support import lazarus, write_config

POLL = {"session": "s", "machine": "m", "version": "1", "waits": False}


def ask(fleet, method, path, body=None, token=None):
    headers = {"Authorization": f"Bearer {token or token_of('elsewhere')}"}
    return fleet.stack.http.request(method, path, json=body, headers=headers)


def test_the_token_opens_no_other_route(fleet):
    paths = fleet.stack.get("/openapi.json")["paths"]
    assert len(paths) > 30
    for path, methods in paths.items():
        for method in methods:
            filled = path.replace("{", "").replace("}", "").replace("project", "1")
            assert ask(fleet, method, filled, {}).status_code == 403, (method, path)


@pytest.mark.parametrize(
    ("host", "token", "status"),
    [
        ("elsewhere", token_of("elsewhere"), 200),
        ("web", token_of("elsewhere"), 403),
        ("elsewhere", INGEST_TOKEN, 403),
        ("elsewhere", "wrong", 401),
        ("nobody", "wrong", 401),
        ("unset", "${A_VARIABLE_THAT_IS_NOT_SET}", 401),
    ],
)
def test_each_host_has_its_own_token(fleet, host, token, status):
    assert ask(fleet, "GET", f"/hosts/{host}", token=token).status_code == status
    assert httpx.get(f"{fleet.stack.url}/hosts/{host}", trust_env=False).status_code == 401


def test_an_operator_whose_variable_is_not_set_has_no_token(fleet):
    assert ask(fleet, "GET", "/api/hosts", token="${A_VARIABLE_THAT_IS_NOT_SET}").status_code == 401
    assert httpx.get(f"{fleet.stack.url}/api/hosts", trust_env=False).status_code == 401


def test_the_token_reaches_only_the_targets_of_its_host(fleet):
    def post(path, body):
        return ask(fleet, "POST", f"/hosts/elsewhere/{path}", body)

    assert list(ask(fleet, "GET", "/hosts/elsewhere").json()["outline"]["targets"]) == ["elsewhere"]
    event = {"message": "a made-up fault", "component": "site", "fingerprint": "lazarus:probe"}
    probe = {"at": utcnow().isoformat(), "fault": "present", "evidence": "made up"}
    items = [
        {"kind": kind, "target": target, "event": event}
        for target in ("site", "local", "nothing", "elsewhere/instance")
        for kind in ("log", "fault", "recovery")
    ]
    own = {"kind": "log", "target": "elsewhere", "event": event}
    answer = post("reports", {"items": [*items, 7, own], "probes": {"site": probe}}).json()
    assert [each["index"] for each in answer["rejected"]] == list(range(len(items) + 1))
    made = fleet.stack.incident(lambda incident: "made-up" in incident["message"])
    assert (made["target"], made["component"]) == ("elsewhere", "elsewhere")
    assert b"made up" not in (fleet.stack.redis().hget("lazarus:probes", "site") or b"")

    assert post("claims", {"target": "site", "effect": "e", "ticket": "t"}).status_code == 403
    unasked = post("claims", {"target": "elsewhere", "effect": "e", "ticket": "t"})
    assert unasked.json() == {"granted": False}
    for about in ("healing", "release", "downtimes", "incident", "selection", "limits"):
        assert post("questions", {"about": about, "subject": "site"}).status_code == 403

    redis = fleet.stack.redis()
    redis.hset("lazarus:orders:another", "theirs", "{}")
    assert post("poll", POLL).json()["orders"] == []
    post("replies/theirs", {"status": "done"})
    assert redis.hexists("lazarus:orders:another", "theirs")
    assert not redis.exists("lazarus:reply:theirs")
    for path in ("poll", "claims", "reports", "questions", "replies/x"):
        assert post(path, ["not", "this"]).status_code == 400


def test_a_host_verifies_the_certificate_and_says_what_is_wrong(fleet):
    fleet.machine("elsewhere")
    url, ca = ("--url", fleet.network.url), ("--ca", fleet.network.ca)
    untrusted = fleet.cli("elsewhere", "host", "elsewhere", *url)
    assert untrusted.returncode == 1
    assert "is not trusted" in untrusted.stderr
    wrong = fleet.cli("elsewhere", "host", "elsewhere", *url, *ca, host="nobody")
    assert wrong.returncode == 1
    assert "No host has that name and token" in wrong.stderr
    checked = fleet.cli("elsewhere", "check", "--host", "elsewhere", *url, *ca)
    assert checked.returncode == 0, checked.stdout
    assert "has the same targets and remedies" in checked.stdout


@pytest.mark.parametrize(
    ("url", "token", "said"),
    [
        ("http://lazarus.invalid", "x" * 16, "is not encrypted"),
        ("lazarus.invalid", "x" * 16, "Write --url like"),
        ("http://127.0.0.1:1", "", "Set LAZARUS_HOST_TOKEN"),
    ],
)
def test_a_host_refuses_to_start_unsafely(tmp_path, url, token, said):
    write_config(tmp_path, {})
    env = clean_environment(LAZARUS_HOST_TOKEN=token)
    done = lazarus("host", "web", "--url", url, cwd=tmp_path, env=env)
    assert done.returncode == 1
    assert said in done.stderr

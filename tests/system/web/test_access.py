import re
import stat

import psutil
import pymongo
import pytest
import redis
from fastapi import FastAPI

from lazarus_tasks.tasks.node import Node
from lazarus_tasks.web import app as web
from tests.stack import clean_environment
from tests.support import lazarus
from tests.system.web.conftest import INGEST_TOKEN, READER_TOKEN

# A new route must be named here, or it is held to need an operator's token.
OPEN = {"/", "/health", "/metrics", "/openapi.json", "/static/{name}", "/decide/{ticket}"}
REPORTING = {
    "/ingest",
    "/signals",
    "/heal",
    "/alertmanager",
    "/outcome",
    "/fallback",
    "/directives",
    "/directives/{directive_id}",
    "/api/{project}/envelope/",
    "/api/{project}/store/",
    "/as/{component}/api/{project}/envelope/",
    "/as/{component}/api/{project}/store/",
}


@pytest.fixture
def routes(stack, monkeypatch):
    """From the app itself, since its description leaves some out."""
    made = []
    monkeypatch.setattr(web, "FastAPI", lambda **k: made.append(FastAPI(**k)) or made[0])
    monkeypatch.setattr(web, "make_app", lambda node: None)
    web.make_server(Node.find(stack.config, stack.data_dir), "unused", None, lambda: False)
    found = set(walk(made[0].routes))
    described = stack.get("/openapi.json")["paths"]
    assert {(m.upper(), path) for path in described for m in described[path]} <= found
    return sorted(found)


def walk(routes):
    for route in routes:
        if included := getattr(route, "original_router", None):
            yield from walk(included.routes)
        else:
            yield from ((method, route.path_format) for method in route.methods)


def test_every_route_refuses_a_missing_wrong_or_weak_token(stack, anonymous, routes):
    def status(method, path, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        answer = anonymous.request(method, re.sub(r"\{\w+\}", "1", path), headers=headers)
        return answer.status_code

    wrong = (None, "wrong", stack.token[:-1], stack.token + "0")
    for method, path in routes:
        if path in OPEN:
            continue
        expected = dict.fromkeys(wrong, 401)
        if path in REPORTING:
            allowed, expected[READER_TOKEN] = INGEST_TOKEN, 403
        elif path.startswith("/hosts/"):
            allowed = None
            expected |= {READER_TOKEN: 401, INGEST_TOKEN: 403, stack.token: 403}
        else:
            allowed, expected[INGEST_TOKEN] = READER_TOKEN if method == "GET" else None, 403
            expected |= {} if method == "GET" else {READER_TOKEN: 403}
        assert {token: status(method, path, token) for token in expected} == expected, path
        assert allowed is None or status(method, path, allowed) not in (401, 403), path


@pytest.mark.parametrize(
    "path", ["/api/1/../incidents", "/static/../api/incidents", "//api/incidents", "/%61pi/status"]
)
def test_no_spelling_of_a_path_gets_round_the_token(anonymous, path):
    headers = {"Authorization": f"Bearer {INGEST_TOKEN}"}
    answer = anonymous.get("/", headers=headers, extensions={"target": path.encode()})
    assert answer.status_code in (403, 404)


def test_open_routes_show_no_report(stack, anonymous):
    stack.report("the gardener did it", component="whodunit")
    stack.incident(component="whodunit")
    for path in ("/", "/health", "/metrics"):
        assert "gardener" not in anonymous.get(path).text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_a_foreign_page_is_refused_even_with_a_token(stack, headers):
    assert stack.http.post("/ingest", json={"message": "x"}, headers=headers).status_code == 403
    assert stack.http.get("/api/status", headers=headers).status_code == 403
    assert stack.http.get("/api/status", headers={"Origin": stack.url}).status_code == 200


def test_it_will_not_listen_beyond_loopback_without_an_ingest_token(tmp_path):
    # An address reserved for documentation: should the refusal fail, so does listening.
    (tmp_path / "lazarus.yaml").write_text("server: {host: 192.0.2.1}")
    env = clean_environment(LAZARUS_OPERATOR_TOKEN="operator-0123456789abcdef")
    done = lazarus("up", cwd=tmp_path, env=env)
    assert done.returncode and "LAZARUS_INGEST_TOKEN" in done.stderr


def test_its_own_servers_are_on_loopback_behind_passwords(stack):
    family = psutil.Process(stack.process.pid).children(recursive=True)
    listening = {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}
    assert listening == {("127.0.0.1", stack.state[p]) for p in ("port", "redisPort", "mongoPort")}
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", stack.state["redisPort"], retry=None).ping()
    with (
        pymongo.MongoClient("127.0.0.1", stack.state["mongoPort"]) as mongo,
        pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"),
    ):
        mongo.lazarus.incidents.find_one()


def test_secrets_are_only_in_files_that_the_owner_alone_reads(stack):
    secrets = [stack.state[key] for key in ("redisPassword", "mongoPassword", "operatorToken")]
    family = psutil.Process(stack.process.pid).children(recursive=True)
    shown = " ".join(word for process in family for word in process.cmdline())
    assert not [secret for secret in secrets if secret in shown + stack.log.read_text()]
    holders = {
        str(path.relative_to(stack.data_dir)): stat.S_IMODE(path.stat().st_mode)
        for path in stack.data_dir.rglob("*")
        if path.is_file() and not {"data", "appendonlydir"} & set(path.parts[-3:])
        if any(secret.encode() in path.read_bytes() for secret in secrets)
    }
    assert holders == {"state.json": 0o600, "redis/redis.conf": 0o600}
    assert stat.S_IMODE(stack.data_dir.stat().st_mode) == 0o700

"""A store that cannot do the work is refused at once, with the cause."""

import pytest
from kombu import Connection
from redis import Redis

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.settings.addresses import configured_redis
from lazarus_tasks.settings.load import load
from lazarus_tasks.store.connection import Store
from lazarus_tasks.store.fitness import redis_unfit
from lazarus_tasks.store.presence import Presence
from lazarus_tasks.store.strays import Strays
from tests.servers import redis_server
from tests.stack import clean_environment
from tests.support import free_port, lazarus

MONGO = f"mongodb://127.0.0.1:{free_port()}/lazarus"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as running:
        yield running


def as_user(server, rights):
    server.client.execute_command("ACL", "SETUSER", "app", "reset", "on", ">pw", *rights.split())
    return server.url.replace("//", "//app:pw@")


@pytest.mark.parametrize(
    ("rights", "cause"),
    [
        ("~* &* +@all", None),
        ("~* &* +@all -info", None),
        ("~* +@all", "publish on channels"),
        ("~* &* +@all -psubscribe", "subscribe to channels"),
        ("~* &* +@all -@scripting", "run scripts"),
        ("~lazarus:* &* +@all", "the queue `celery`"),
    ],
)
def test_a_user_without_a_needed_right_is_named(server, rights, cause):
    store = Store(as_user(server, rights), MONGO, load(None))
    problem = store.redis_unfit()
    store.close()
    assert cause in problem if cause else problem is None


@pytest.mark.parametrize("command", [["check"], ["up", "--port", "0"], ["worker", "intake"]])
def test_each_start_refuses_with_the_cause(server, tmp_path, command):
    url = as_user(server, "~* +@all")
    env = clean_environment(LAZARUS_REDIS_URL=url, LAZARUS_MONGO_URL=MONGO)
    done = lazarus(*command, cwd=tmp_path, env=env)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 1 and "No permissions to access a channel" in said, said


def test_a_primary_that_is_cut_off_is_not_taken_for_unfit(tmp_path):
    with redis_server(tmp_path, "--min-replicas-to-write", "1") as alone:
        store = Store(alone.url, MONGO, load(None))
        assert store.redis_unfit() is None and "NOREPLICAS" in store.redis_problem()


def test_an_old_redis_is_refused(server):
    with Redis.from_url(server.url) as client:
        # No Redis 6 is at hand, and its answer to INFO is all that is asked of it.
        client.set_response_callback("INFO", lambda *_, **__: {"redis_version": "6.2.14"})
        assert "is version 6.2.14" in redis_unfit(client)


@pytest.mark.parametrize(("version", "fits"), [("5.0.26", False), ("6.0.1", True), ("10.0", True)])
def test_an_old_mongodb_is_refused(server, monkeypatch, version, fits):
    monkeypatch.setattr("pymongo.MongoClient.server_info", lambda _: {"version": version})
    problem = Store(server.url, MONGO, load(None)).mongo_unfit()
    assert problem is None if fits else f"is version {version}" in problem


def test_a_cluster_is_refused(tmp_path):
    options = ("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    with redis_server(tmp_path, *options) as node:
        assert "Redis Cluster" in Store(node.url, MONGO, load(None)).redis_unfit()


def test_options_in_an_address_mean_the_same_to_both_clients(server, monkeypatch):
    monkeypatch.setenv("LAZARUS_REDIS_URL", f"{server.url}?db=3")
    url = configured_redis(load(None))
    store = Store(url, f"{MONGO}?serverSelectionTimeoutMS=9000", load(None))
    with Connection(url) as connection:
        connection.default_channel.client.set("mark", "here")
    assert store.redis.get("mark") == b"here" and "db3" in server.client.info("keyspace")
    assert store.db.client.options.server_selection_timeout == 9

    monkeypatch.setenv("LAZARUS_REDIS_URL", "rediss://127.0.0.1:1/0?ssl_cert_reqs=CERT_REQUIRED")
    url = configured_redis(load(None))
    ours = Store(url, MONGO, load(None)).redis.connection_pool.make_connection()
    assert ours.cert_reqs == Connection(url).ssl["ssl_cert_reqs"] == 2


def test_the_search_for_stray_reports_reads_no_list_of_a_target(tmp_path):
    with redis_server(tmp_path) as own:
        Presence(own.client).note_probes({"web": {"at": utcnow(), "fault": "gone", "evidence": ""}})
        own.client.rpush("unknown", "junk")
        assert len(list(own.client.scan_iter(_type="list"))) == 2
        assert Strays(own.client).problem() is None
        assert own.client.info("commandstats")["cmdstat_lindex"]["calls"] == 1

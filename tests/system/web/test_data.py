"""Retention, backup and restore, newer data, and outside servers with TLS."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote

import pymongo
import pytest
import redis
from celery import Celery
from kombu.exceptions import KombuError

from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.model.base import FORMAT_VERSION
from lazarus_tasks.tasks.app import make_app
from lazarus_tasks.tasks.node import Node
from tests.stack import QUICK, Stack, clean_environment
from tests.support import LAZARUS, ROOT, free_port, tool, wait_for
from tests.system.web.conftest import ledger, service

PASSWORD = "p@ss/w:rd+0123456789"
ENCODED = quote(PASSWORD, safe="")
CONFIG = QUICK | {
    "safetyRules": {"MEMORY_EXHAUSTED": {"default": "MANUAL"}},
    "targets": {"web": service("web"), "pod": service("pod", each="instance")},
}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr


@contextmanager
def running(*command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def certify(folder, name, *options):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}")
    run(tool("openssl", on_path=True), "req", "-x509", *key, *files, *options, cwd=folder)


class Outside:
    """A Redis and a MongoDB that speak only TLS, with a certificate for 127.0.0.1."""

    def __init__(self, folder, servers):
        self.ca, self.redis_port, self.mongo_port = folder / "ca.crt", free_port(), free_port()
        certify(folder, "ca", "-addext", "keyUsage=keyCertSign")
        names = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
        certify(folder, "server", "-CA", "ca.crt", "-CAkey", "ca.key", *names)
        crt, key, pem = (folder / f"server.{kind}" for kind in ("crt", "key", "pem"))
        pem.write_text(crt.read_text() + key.read_text())
        servers.enter_context(
            running(
                *(find_server("redis-server"), "--bind", "127.0.0.1", "--dir", folder),
                *("--port", 0, "--tls-port", self.redis_port, "--tls-auth-clients", "no"),
                *("--tls-cert-file", crt, "--tls-key-file", key, "--requirepass", PASSWORD),
            )
        )
        servers.enter_context(
            running(
                *(find_server("mongod"), "--dbpath", folder, "--port", self.mongo_port, "--auth"),
                *("--nounixsocket", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", pem),
                *("--tlsCAFile", self.ca, "--tlsAllowConnectionsWithoutCertificates"),
                *("--setParameter", "ttlMonitorSleepSecs=1"),
            )
        )
        with pymongo.MongoClient(self.mongo_url(login=""), serverSelectionTimeoutMS=90_000) as new:
            new.admin.command("createUser", "root", pwd="root-password", roles=["root"])
        with pymongo.MongoClient(self.mongo_url(login="root:root-password@")) as new:
            roles = [{"role": "readWrite", "db": "lazarus"}]
            new.admin.command("createUser", "lazarus", pwd=PASSWORD, roles=roles)

    def redis_url(self, host="127.0.0.1", login=f":{ENCODED}"):
        return f"rediss://{login}@{host}:{self.redis_port}/2?ssl_ca_certs={self.ca}"

    def mongo_url(self, host="127.0.0.1", login=f"lazarus:{ENCODED}@"):
        options = f"authSource=admin&tls=true&tlsCAFile={self.ca}"
        return f"mongodb://{login}{host}:{self.mongo_port}/lazarus?{options}"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    with ExitStack() as servers:
        yield Outside(tmp_path_factory.mktemp("outside"), servers)


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    """A stopped Lazarus with an action that awaits approval, and a dump taken while it ran."""
    folder = tmp_path_factory.mktemp("original")
    with Stack(folder, CONFIG) as stack:
        stack.report("no memory", component="web", type="memory_exhausted")
        action = stack.action(status="AWAITING_APPROVAL")
        dump = folder / "lazarus.archive"
        run(tool("mongodump"), "--uri", stack.state["mongoUrl"], f"--archive={dump}", "--gzip")
    return stack, action["id"], dump


@pytest.fixture(scope="module")
def secured(tmp_path_factory, outside, backed_up):
    """Restored from the dump onto the outside servers."""
    run(tool("mongorestore"), "--uri", outside.mongo_url(), f"--archive={backed_up[2]}", "--gzip")
    brief = {
        "retention": {"incidents": "1s", "history": "1s", "deadLetters": "2s"},
        "healing": {"budget": {"max": 4, "per": "2s"}},
    }
    env = {"LAZARUS_REDIS_URL": outside.redis_url(), "LAZARUS_MONGO_URL": outside.mongo_url()}
    with Stack(tmp_path_factory.mktemp("secured"), CONFIG | brief, env=env) as stack:
        yield stack


def test_a_copy_of_the_stopped_data_directory_goes_on_where_it_was(backed_up, tmp_path):
    original, action_id, _ = backed_up
    shutil.copytree(original.data_dir, tmp_path / ".lazarus")
    with Stack(tmp_path, CONFIG) as restored:
        assert (restored.token, restored.get("/health")["stats"]["errorsIngested"]) == (
            original.token,
            1,
        )
        restored.post(f"/api/actions/{action_id}/approve")
        wait_for(lambda: ledger(restored, "web"))


def test_a_dump_restored_onto_servers_with_tls_goes_on_where_it_was(secured, backed_up):
    secured.post(f"/api/actions/{backed_up[1]}/approve")
    wait_for(lambda: ledger(secured, "web"))
    log = secured.log.read_text()
    assert PASSWORD not in log and ENCODED not in log


def test_the_documented_redis_user_can_report_and_nothing_else(secured, outside):
    page = (ROOT / "docs" / "deployment.md").read_text()
    rule = next(line for line in page.splitlines() if line.startswith("ACL SETUSER"))
    secured.redis().execute_command(*rule.split())
    url = outside.redis_url(login="reporter:PASSWORD") + "&ssl_cert_reqs=required"
    with Celery(broker=url, set_as_current=False) as app:
        for queue in ("celery", "lazarus.critical"):
            app.send_task("lazarus.ingest", [{"message": "x", "component": "sender"}], queue=queue)
    secured.incident(lambda incident: incident["count"] == 2, component="sender")
    reporter = redis.Redis.from_url(url)
    for command in ("LPUSH lazarus.dedup x", "DEL celery", "HGETALL lazarus:counters", "FLUSHDB"):
        with pytest.raises(redis.exceptions.NoPermissionError):
            reporter.execute_command(*command.split())


@pytest.mark.parametrize("flaw", ["unknown authority", "other name"])
def test_a_certificate_that_does_not_fit_is_refused(outside, tmp_path, monkeypatch, flaw):
    urls = outside.redis_url("localhost"), outside.mongo_url("localhost")
    if flaw == "unknown authority":
        urls = outside.redis_url().partition("?")[0], outside.mongo_url().rpartition("&")[0]
    monkeypatch.setenv("LAZARUS_REDIS_URL", urls[0])
    monkeypatch.setenv("LAZARUS_MONGO_URL", urls[1])
    monkeypatch.chdir(tmp_path)
    node = Node.find()
    store = node.services.store
    assert "certificate verify failed" in store.redis_problem()
    assert "certificate verify failed" in store.mongo_problem()
    store.close()
    with pytest.raises((KombuError, redis.RedisError), match="certificate verify failed"):
        make_app(node).connection_for_write().ensure_connection(max_retries=0)


def test_what_is_over_expires_and_what_is_open_stays(secured, outside):
    db = pymongo.MongoClient(outside.mongo_url()).lazarus
    secured.report("nobody knows", component="stays-open")
    secured.send_task({"no": "message"})
    wait_for(db.dead_letters.find_one)
    secured.post("/api/holds", {"target": "pod/held", "for": "1h"})
    secured.report(component="pod", instance="gone", type="service_down")
    wait_for(lambda: ledger(secured, "pod"))
    over = {
        db.incidents: {"target": "pod/gone"},
        db.healing_history: {},
        db.dead_letters: {},
        db.audit: {},
        db.targets: {"_id": "pod/gone"},
    }
    wait_for(lambda: not any(where.find_one(what) for where, what in over.items()), 60)
    assert secured.incidents(component="stays-open") and db.targets.find_one("pod/held")


def test_every_part_refuses_newer_data(outside, tmp_path):
    meta = pymongo.MongoClient(outside.mongo_url()).lazarus.meta
    meta.update_one({"_id": "format"}, {"$set": {"version": FORMAT_VERSION + 1}}, upsert=True)
    env = clean_environment(
        LAZARUS_REDIS_URL=outside.redis_url(),
        LAZARUS_MONGO_URL=outside.mongo_url(),
        LAZARUS_OPERATOR_TOKEN="operator-0123456789abcdef",
    )
    commands = (["up", "--port", "0"], ["serve", "--port", "0"], ["worker"], ["scheduler"])
    parts = [
        subprocess.Popen(
            [*LAZARUS, *command],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for command in commands
    ]
    try:
        for part in parts:
            said = " ".join(part.communicate(timeout=120)[0].split())
            assert part.returncode and "Traceback" not in said, said
            assert f"has format {FORMAT_VERSION + 1}, of a newer Lazarus" in said
    finally:
        meta.update_one({"_id": "format"}, {"$set": {"version": FORMAT_VERSION}})
        for part in parts:
            with suppress(OSError):
                part.terminate()

"""Both stores lose their primaries at once: frozen, they are as silent as if cut off."""

import subprocess
from contextlib import ExitStack, suppress

import psutil
import pymongo
import pytest
from celery import Celery
from kombu.exceptions import OperationalError
from pymongo import WriteConcern
from pymongo.errors import OperationFailure, PyMongoError

from drills.faults.faults import frozen
from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.settings.load import load
from lazarus_tasks.store.connection import Store
from tests.servers import redis_server
from tests.stack import Stack
from tests.support import free_port, wait_for
from tests.system.intake.conftest import service

PASSWORD = "open-sesame"


def start_redis(running, folder):
    """The three servers, the primary first, and the address of their Sentinels."""
    servers, urls = [], []
    for n in range(3):
        (home := folder / f"redis-{n}").mkdir()
        follows = ("--replicaof", "127.0.0.1", str(servers[0].port)) if servers else ()
        login = ("--requirepass", PASSWORD, "--masterauth", PASSWORD)
        options = ("--repl-diskless-sync-delay", "0", *login, *follows)
        servers.append(running.enter_context(redis_server(home, *options, password=PASSWORD)))
    wait_for(lambda: str(servers[0].client.info("replication")).count("online") == 2)
    for n in range(3):
        (file := folder / f"sentinel-{n}.conf").write_text(
            f"sentinel monitor lazarus 127.0.0.1 {servers[0].port} 2\n"
            f"sentinel auth-pass lazarus {PASSWORD}\n"
            "sentinel down-after-milliseconds lazarus 3000\n"
            "sentinel failover-timeout lazarus 10000\n"
        )
        sentinel = running.enter_context(redis_server(folder, str(file), "--sentinel"))
        urls.append(f"sentinel://:{PASSWORD}@127.0.0.1:{sentinel.port}/2")
    wait_for(lambda: len(sentinel.client.sentinel_sentinels("lazarus")) == 2)
    return servers, ";".join(urls)


def start_mongo(running, folder):
    """The members by port, and their address."""
    members = {}
    for n in range(3):
        (home := folder / f"mongo-{n}").mkdir()
        port = free_port()
        flags = f"--replSet lazarus --bind_ip 127.0.0.1 --port {port} --nounixsocket --oplogSize 16"
        command = [find_server("mongod"), "--dbpath", home, *flags.split()]
        command += ["--wiredTigerCacheSizeGB", "0.25"]
        members[port] = running.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        running.callback(members[port].kill)
    hosts = [f"127.0.0.1:{port}" for port in members]
    plan = {
        "_id": "lazarus",
        "members": [{"_id": n, "host": host} for n, host in enumerate(hosts)],
        "settings": {"electionTimeoutMillis": 3000},
    }

    def initiated():
        with suppress(PyMongoError), pymongo.MongoClient(hosts[0], directConnection=True) as first:
            return first.admin.command("replSetInitiate", plan)

    wait_for(initiated, 120)
    return members, f"mongodb://{','.join(hosts)}/lazarus?replicaSet=lazarus"


def stop_writes(member, mongo):
    """One that has only just synced refuses, until a later write has reached a majority."""
    mongo.lazarus.later.insert_one({})
    with suppress(OperationFailure):
        return member.admin.command("fsync", lock=True)


def assert_reads_only_what_a_majority_has(mongo, url):
    store = Store("redis://unused", url, load(None))
    wait_for(lambda: len(mongo.secondaries) == 2 and store.db.ready.find_one())
    with ExitStack() as locked:
        for address in mongo.secondaries:
            member = locked.enter_context(pymongo.MongoClient(*address, directConnection=True))
            wait_for(lambda member=member: stop_writes(member, mongo))
            locked.callback(member.admin.command, "fsyncUnlock")
        mongo.lazarus.get_collection("ready", write_concern=WriteConcern(1)).insert_one({"_id": 1})
        assert not store.db.ready.find_one(1)
    wait_for(lambda: store.db.ready.find_one(1))
    store.close()


@pytest.mark.timeout(600)
def test_healing_goes_on_and_no_acknowledged_report_is_lost(tmp_path):
    with ExitStack() as running:
        servers, redis_url = start_redis(running, tmp_path)
        members, mongo_url = start_mongo(running, tmp_path)
        mongo = running.enter_context(pymongo.MongoClient(mongo_url))
        mongo.lazarus.ready.insert_one({})
        assert_reads_only_what_a_majority_has(mongo, mongo_url)
        storage = {
            "redis": {"url": redis_url, "masterName": "lazarus"},
            "mongodb": {"uri": mongo_url},
        }
        restart = ["sh", "-c", "echo $LAZARUS_TARGET >> ran; touch $LAZARUS_TARGET.up"]
        targets = {name: service(name, restart=restart) for name in ("before", "after")}
        config = {"storage": storage, "targets": targets}
        stack = running.enter_context(Stack(tmp_path / "lazarus", config, flower=True))
        sender = running.enter_context(Celery(set_as_current=False))
        sender.conf.broker_write_url = redis_url
        sender.conf.broker_transport_options = {"master_name": "lazarus", "socket_timeout": 5}

        def heals(name):
            down = {"id": name, "component": name, "type": "service_down", "message": "it is down"}
            with suppress(OperationalError):
                return sender.send_task("lazarus.ingest", args=[down])

        def report(number):
            event = {"id": number, "component": "steady", "message": "again"}
            return stack.http.post("/ingest", json=event).status_code

        heals("before")
        stack.incident(component="before", status="RESOLVED")
        primary, *replicas = (psutil.Process(server.process.pid) for server in servers)
        with frozen(replicas):
            assert report(0) == 503
        with frozen([stack.part("worker pipeline")]):
            for number in range(20):
                wait_for(lambda number=number: report(number) == 202)
            running.enter_context(old := ExitStack())
            old.enter_context(frozen([primary, psutil.Process(members[mongo.primary[1]].pid)]))
        wait_for(lambda: report(20) == 202, 120)
        wait_for(lambda: heals("after"), 120)
        wait_for((stack.folder / "after.up").exists, 120)
        old.close()
        wait_for(lambda: servers[0].client.info("replication")["role"] == "slave", 60)
        wait_for(lambda: stack.http.get("/health").json()["status"] == "healthy", 120)
        stack.incident(component="after", status="RESOLVED")
        stack.drained()
        assert stack.incident(component="steady")["count"] == 21
        assert (stack.folder / "ran").read_text().split() == ["before", "after"]
        assert PASSWORD not in stack.log.read_text()
        assert "EncodeError" not in stack.log.read_text()

"""What keeps a report from being lost or counted twice when Redis fails over."""

import asyncio
import json
import subprocess
from contextlib import ExitStack, suppress
from datetime import timedelta

import psutil
import pytest
import redis
from kombu.exceptions import OperationalError

from drills.faults.faults import frozen
from lazarus_tasks.client import sentinel_sender
from lazarus_tasks.client._primary import Primary
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.batch import Part
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.store import replicas, sentinel
from lazarus_tasks.store.arrivals import Arrival
from lazarus_tasks.store.connection import Store
from tests.servers import redis_server
from tests.support import ROOT, settings_from, tool, wait_for


@pytest.fixture
def start(tmp_path):
    def server(name, *options):
        (tmp_path / name).mkdir()
        started = running.enter_context(redis_server(tmp_path / name, *options))
        started.frozen = lambda: frozen([psutil.Process(started.process.pid)])
        return started

    def watcher(name, primary, epoch=0):
        (file := tmp_path / f"{name}.conf").write_text(
            f"sentinel monitor mymaster 127.0.0.1 {primary.port} 2\n"
            f"sentinel config-epoch mymaster {epoch}\n"
        )
        return server(name, str(file), "--sentinel")

    server.sentinel = watcher
    with ExitStack() as running:
        yield server


@pytest.fixture
def pair(start):
    """A primary, its replica, and the address of their Sentinel."""
    primary = start("primary", "--repl-diskless-sync-delay", "0")
    replica = start("replica", "--replicaof", "127.0.0.1", str(primary.port))
    wait_for(lambda: replicas.online(primary.client))
    return primary, replica, f"sentinel://127.0.0.1:{start.sentinel('sentinel', primary).port}/0"


def test_open_connections_leave_an_old_primary_that_still_answers(start):
    old, new = start("old"), start("new")
    behind, ahead = start.sentinel("behind", old), start.sentinel("ahead", new, epoch=1)
    url = ";".join(f"sentinel://127.0.0.1:{each.port}/0" for each in (behind, ahead))
    client, from_loop = sentinel.clients(Primary.at(url, "mymaster", None), url)
    old.client.set("who", "old")
    new.client.set("who", "new")

    def has_moved():
        # The news can come between taking a connection and sending on it, which fails that command.
        with suppress(redis.ConnectionError):
            return client.get("who") == b"new"

    with asyncio.Runner() as loop:
        with ahead.frozen():
            assert client.get("who") == loop.run(from_loop.get("who")) == b"old"
        wait_for(has_moved)
        assert loop.run(from_loop.get("who")) == b"new"
        with ahead.frozen():
            asked = behind.client.info()["total_commands_processed"]
            wait_for(
                lambda: (
                    client.get("who") != b"new"
                    or behind.client.info()["total_commands_processed"] > asked + 60
                )
            )
            assert client.get("who") == b"new"
        loop.run(from_loop.aclose())


def test_no_stage_works_on_what_only_the_primary_has(pair, tmp_path, monkeypatch):
    primary, replica, url = pair
    monkeypatch.setattr(replicas, "COPIED_WITHIN_MS", 50)
    store, day = Store(url, "mongodb://unused", settings_from(tmp_path, "{}")), timedelta(days=1)
    with replica.frozen():
        [batch] = store.arrivals.add([Arrival(Priority.HIGH, Part(review=True))], utcnow(), day)
        primary.client.lpush("lazarus.high", "a message")
        _, parcel = store.parcels.pack(["lazarus.high"])
        store.dead_letters.add([("origin", "error", "body")], utcnow())
        for work in (
            lambda: store.batches.take(batch.id, "dedup", utcnow()),
            lambda: store.parcels.open(parcel),
            lambda: store.dead_letters.file(day),
        ):
            with pytest.raises(replicas.ReplicasBehind):
                work()
    # With no replica left, nothing can take over, and healing must go on.
    replica.process.kill()
    wait_for(lambda: not replicas.online(primary.client))
    assert store.batches.take(batch.id, "dedup", utcnow())
    assert store.parcels.open(parcel).tries == 1


def test_the_sentinel_sender_returns_only_once_a_replica_has_the_report(pair):
    _, replica, url = pair
    with sentinel_sender(url, "mymaster") as sender:
        sender.send_task("lazarus.ingest", args=[{"message": "kept"}])
        assert b"kept" in replica.client.lindex("celery", 0)
        with replica.frozen(), pytest.raises(OperationalError, match="No replica"):
            sender.send_task("lazarus.ingest", args=[{"message": "in doubt"}], retry=False)


def test_the_compose_file_of_three_machines_is_valid_with_the_manuals_variables(tmp_path):
    manual = (ROOT / "docs" / "deployment.md").read_text()
    (tmp_path / ".env").write_text(manual.split("```ini\n")[1].split("```")[0])
    file = ROOT / "deploy" / "failover" / "compose.yml"
    command = [tool("docker-compose"), "-f", file, "--project-directory", tmp_path, "config"]
    services = json.loads(subprocess.check_output([*command, "--format", "json"], env={}))[
        "services"
    ]
    assert {each["network_mode"] for each in services.values()} == {"host"}
    given = services["worker"]["environment"]
    assert len(Primary.at(given["LAZARUS_REDIS_URL"], "lazarus", None).sentinels) == 3
    assert [given[name] for name in ("REDIS_PASSWORD", "MONGO_PASSWORD", "MONGO_KEY")] == [""] * 3

import json
import socket
import subprocess
import threading

import psutil
import pymongo
import pytest

from lazarus_tasks.launch import servers, supervisor
from lazarus_tasks.launch.provision import find_server
from lazarus_tasks.process import boot_id, started_at
from lazarus_tasks.store.connection import Store
from tests.stack import clean_environment
from tests.support import LAZARUS, free_port, settings_from, wait_for, write_config


def test_after_a_reboot_a_stranger_with_the_same_pid_and_age_is_spared(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor.signal, "signal", lambda *_: None)
    record = tmp_path / "processes.json"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as program:
        entry = {"pid": program.pid, "since": started_at(program.pid), "layer": 1}
        for boot, spared in (("an earlier one", True), (boot_id(), False)):
            record.write_text(json.dumps([entry | {"boot": boot}]))
            supervisor.Supervisor(record).clear_up()
            assert (started_at(program.pid) is not None) is spared


def test_a_port_is_kept_although_its_last_server_is_slow_to_let_go(monkeypatch):
    monkeypatch.setattr(servers, "_PORT_FREED_WITHIN", 60)
    holder = socket.create_server(("127.0.0.1", port := servers.keep_port({}, "port")))
    threading.Timer(0.2, holder.close).start()
    assert servers.keep_port({"port": port}, "port") == port


@pytest.mark.parametrize("command", ["serve", "up"])
def test_a_start_that_is_killed_while_the_stores_are_silent_frees_its_port(tmp_path, command):
    port, env = servers.keep_port({}, "port"), clean_environment(LAZARUS_OPERATOR_TOKEN="t" * 32)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        address = "{}:{}".format(*silent.getsockname())
        stores = {
            "redis": {"url": f"redis://{address}"},
            "mongodb": {"uri": f"mongodb://{address}"},
        }
        write_config(tmp_path, {"storage": stores})
        parent = psutil.Popen([*LAZARUS, command, "--port", str(port)], cwd=tmp_path, env=env)
        with silent.accept()[0]:
            [check] = parent.children()
            check.suspend()
            try:
                parent.kill()
                parent.wait()
                assert servers.is_free(port)
            finally:
                check.kill()


def test_a_mongodb_that_reads_but_takes_no_write_is_a_problem(tmp_path):
    port = free_port()
    url = f"mongodb://127.0.0.1:{port}/lazarus"
    command = [find_server("mongod"), "--dbpath", tmp_path, "--port", str(port), "--nounixsocket"]
    store = Store("redis://127.0.0.1:1", url, settings_from(tmp_path, {}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: not store.mongo_problem(), 120)
            with pymongo.MongoClient(url) as client:
                client.lazarus.meta.insert_one({"_id": "format", "version": 1})
                client.admin.command("fsync", lock=True)
                assert client.lazarus.meta.find_one()
            assert "MongoDB" in store.mongo_problem()
        finally:
            server.kill()
            store.close()

"""A real Celery worker on a Redis of its own, under supervisord and `lazarus up`."""

import json
import signal
import sys
from types import SimpleNamespace

import psutil
import pytest
from celery import Celery

from lazarus_tasks.healers import Fault
from tests.servers import redis_server
from tests.stack import QUICK, Stack
from tests.support import ROOT, free_port, settings_from, wait_for
from tests.system.healers.programs import supervisord
from tests.system.healers.support import end, start

APP = """
import os, time
from pathlib import Path
from celery import Celery
from lazarus_tasks.client import keep_failed_tasks

app = Celery(broker="{broker}", broker_transport_options={{"global_keyprefix": "shop:"}})
keep_failed_tasks(app, most=5)

def work(self, word, needs="db"):
    with open("ledger", "a") as ledger:
        print(word, os.path.exists(needs), os.getppid(), file=ledger)
    Path(needs).stat()

mail = app.task(name="mail", bind=True, shared=False)(work)
charge = app.task(name="charge", bind=True, shared=False)(work)

@app.task(name="wait")
def wait():
    while not os.path.exists("go"):
        time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("celery"), []

    def run(argv):
        started.append(start(argv, cwd=folder))
        return started[-1]

    def runs(word=None):
        rows = [row.split() for row in (folder / "ledger").read_text().splitlines()]
        return [row[1] == "True" for row in rows if row[0] == word] if word else rows

    def send(task, word, **more):
        return app.send_task(task, [word], more)

    def worker():
        send("mail", word := f"hello-{len(runs())}")
        wait_for(lambda: runs(word), 90)
        return psutil.Process(int(runs()[-1][2]))

    for name in ("ledger", "db"):
        (folder / name).touch()
    with redis_server(folder) as redis:
        (folder / "shop.py").write_text(APP.format(broker=redis.url))
        options = {"global_keyprefix": "shop:"}
        app = Celery(broker=redis.url, broker_transport_options=options, set_as_current=False)
        command = f"{sys.executable} -m celery -A shop worker -c 1 --without-mingle"
        lines = f"command={command}\nenvironment=PYTHONPATH='{ROOT}'\nstopwaitsecs=2\nkillasgroup=1"
        targets = {
            "db": {"kind": "external", "probe": {"command": ["test", "-e", "db"]}, "watch": "0.2s"},
            "worker": {
                "kind": "celery",
                "supervisor": "worker",
                "broker": redis.url,
                "keyPrefix": "shop:",
                "watch": "0.3s",
                "stalledAfter": "2s",
                "readyWithin": "90s",
                "dependsOn": "db",
                "retryTasks": "mail",
            },
        }
        config = QUICK | {"defaults": 2, "targets": targets, "detection": {"relapseWindow": "1s"}}
        try:
            supervisord(folder, run, worker=lines)
            worker()
            with Stack(folder, config) as stack:
                yield SimpleNamespace(**locals())
        finally:
            end(started)


def healed(shop, error_type, words):
    def fits(incident):
        return incident["type"] == error_type and words in incident["message"]

    return shop.stack.incident(fits, 120, target="worker", status="RESOLVED")


def test_a_busy_worker_is_left_alone_and_one_that_stops_consuming_is_restarted(shop):
    old, target = shop.worker(), settings_from(shop.folder, shop.config).targets["worker"]
    shop.app.send_task("wait")
    for _ in range(10):
        shop.send("mail", "behind")
    state = shop.stack.data_dir / "targets/worker"
    wait_for(lambda: "is busy" in target.flow(state).evidence, 60)
    (shop.folder / "go").touch()
    wait_for(lambda: len(shop.runs("behind")) == 10)
    assert (shop.stack.incidents(target="worker"), shop.worker()) == ([], old)

    assert shop.app.control.cancel_consumer("celery", reply=True, limit=1, timeout=30)
    for _ in range(10):
        shop.send("mail", "stuck")
    incident = healed(shop, "queue_stalled", "no worker that answers consumes")
    assert incident["resolution"] == "verified" and shop.worker() != old
    assert len(shop.runs("stuck")) == 10


def test_listed_tasks_that_failed_in_an_outage_run_once_more(shop):
    (shop.folder / "db").unlink()
    shop.stack.incident(target="db")
    for number in range(7):
        shop.send("mail", f"card-4242-{number}")
    shop.send("charge", "unsafe")
    shop.worker()
    assert "TASK_RETRY" not in [action["type"] for action in shop.stack.actions()]
    (shop.folder / "db").touch()
    incident = healed(shop, "task_failure", "5 tasks (5 of mail) failed while db was down")
    assert incident["resolution"] == "verified"
    # Five are kept, and the last of them is the greeting.
    assert [shop.runs(f"card-4242-{n}") for n in range(7)] == [[False]] * 3 + [[False, True]] * 4
    assert shop.runs("unsafe") == [False]
    assert "card-4242" not in json.dumps([shop.stack.incidents(), shop.stack.history()])


def test_a_task_that_fails_again_goes_to_a_person_and_is_not_kept(shop):
    (shop.folder / "db").unlink()
    wait_for(lambda: shop.stack.incidents(target="db")[0]["status"] != "RESOLVED")
    shop.send("mail", "hopeless", needs="nothing")
    wait_for(lambda: shop.runs("hopeless"))
    (shop.folder / "db").touch()
    incident = shop.stack.incident(target="worker", status="ESCALATED")
    assert "1 of 1 task failed again" in json.dumps(incident["timeline"])
    assert shop.runs("hopeless") == [False, False]
    assert not shop.redis.client.exists("shop:lazarus-failed:celery/mail")


def test_a_frozen_worker_is_stalled_and_an_absent_broker_is_not(shop, tmp_path):
    worker = {"kind": "celery", "broker": shop.redis.url, "keyPrefix": "shop:", "stalledAfter": 1}
    away = worker | {"broker": f"redis://:hunter2@127.0.0.1:{free_port()}"}
    targets = settings_from(tmp_path, {"targets": {"worker": worker, "away": away}}).targets
    shop.stack.cli("hold", "worker")
    shop.worker().send_signal(signal.SIGSTOP)
    for _ in range(3):
        shop.send("mail", "frozen")
    wait_for(lambda: targets["worker"].flow(tmp_path, mark=True).fault is Fault.PRESENT)
    assert "no worker answers" in targets["worker"].flow(tmp_path).evidence
    reading = targets["away"].flow(tmp_path)
    assert reading.wait and "hunter2" not in reading.evidence
    assert targets["away"].problems() == [reading.evidence]

import os
import sys
from pathlib import Path

from celery import Celery

from lazarus_tasks.healers import Fault
from tests.support import free_port, tool, wait_for
from tests.system.healers.support import Patient

APP = """
import os, time
from celery import Celery

app = Celery(broker="{broker}")

@app.task(name="wait")
def wait():
    while not os.path.exists("go"):
        time.sleep(0.1)
"""


def rabbitmq(folder, run):
    server, port = Path(tool("rabbitmq-server")), free_port()
    programs = server.readlink().parent
    (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{port}\n")
    mapper = {"ERL_EPMD_PORT": str(free_port()), "ERL_EPMD_ADDRESS": "127.0.0.1"}
    env = mapper | {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": str(folder),
        "RABBITMQ_NODENAME": "test@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
    }
    # Left to itself, Erlang starts this as a daemon, which would outlive the test.
    run([programs / "epmd"], env=env)
    run([programs / "rabbitmq-server"], env=env)
    return f"amqp://guest:guest@127.0.0.1:{port}//"


def test_a_worker_is_busy_while_it_is_a_consumer_and_is_restarted_when_it_is_none(tmp_path, run):
    broker = rabbitmq(tmp_path, run)
    (tmp_path / "shop.py").write_text(APP.format(broker=broker))
    start = [sys.executable, "-m", "celery", "-A", "shop", "worker", "-c1", "--without-mingle"]
    keys = {"broker": broker, "start": start, "stalledAfter": "1s", "readyWithin": "90s"}
    patient = Patient(tmp_path, kind="celery", **keys)

    def flow():
        return patient.healer.flow(patient.state_dir, mark=True)

    assert flow().wait and "guest" not in flow().evidence
    assert patient.attempt("RESTART_SERVICE", "memory_exhausted").outcome == "unverified"
    wait_for(lambda: "is empty" in flow().evidence, 120)
    with Celery(broker=broker, set_as_current=False) as app:
        for _ in range(10):
            app.send_task("wait")
        wait_for(lambda: "is busy" in flow().evidence, 60)
        assert app.control.cancel_consumer("celery", reply=True, limit=1, timeout=30)
    (tmp_path / "go").touch()
    wait_for(lambda: flow().fault is Fault.PRESENT, 60)
    tried = patient.attempt("RESTART_SERVICE", "queue_stalled")
    assert tried.outcome == "verified", tried.said
    wait_for(lambda: "is empty" in flow().evidence, 60)

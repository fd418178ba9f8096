import os
import subprocess
import sys

from celery import Celery

from lazarus_tasks.launch.provision import find_server
from tests.integrations.senders.programs import running
from tests.support import free_port, wait_for

APP = """
import logging, os
from celery import Celery
from celery.signals import after_setup_logger
from lazarus_tasks.client import Client, LoggingHandler, report_task_failures

app = Celery(broker=os.environ["BROKER"])
client = Client("billing")
report_task_failures(client)

@after_setup_logger.connect
def add_handler(logger, **_):
    logger.addHandler(LoggingHandler(client))

@app.task(name="charge", autoretry_for=[ValueError], max_retries=2, default_retry_delay=0)
def charge(card):
    raise ValueError("declined")

@app.task(name="complain")
def complain():
    logging.getLogger("billing").error("the last task")
"""


def test_a_real_worker_reports_a_failed_task_once(server, tmp_path):
    port = free_port()
    broker = f"redis://127.0.0.1:{port}/0"
    (tmp_path / "billing.py").write_text(APP)
    env = {"BROKER": broker, "LAZARUS_URL": server.url, "LAZARUS_SPOOL_DIR": str(tmp_path)}
    redis = [find_server("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    # Each child is replaced after one task, so a report has to survive its process's exit.
    worker = [sys.executable, "-m", "celery", "-A", "billing", "worker", "-c1", "--without-mingle"]
    quiet = {"cwd": tmp_path, "stdout": subprocess.DEVNULL}
    with (
        running(redis, **quiet),
        running([*worker, "--max-tasks-per-child=1"], env=os.environ | env, **quiet),
        Celery(broker=broker, set_as_current=False) as app,
    ):
        app.conf.task_publish_retry_policy = {"max_retries": 100, "interval_max": 0.2}
        task = app.send_task("charge", args=["card-4242"])
        wait_for(server.taken, seconds=90)
        app.send_task("complain")
        wait_for(lambda: "the last task" in server.messages(), seconds=60)
    failure, _ = server.taken()
    assert (failure["component"], failure["message"]) == ("billing", "ValueError: declined")
    assert failure["context"] == {"taskId": task.id, "taskName": "charge"}
    assert "in charge" in failure["stackTrace"] and "card-4242" not in str(failure)

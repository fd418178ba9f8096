"""The Celery application. It reports failures with a plain `send_task`."""

import json
import os
import time
from pathlib import Path

from celery import Celery, signals
from sqlalchemy import NullPool, create_engine, text

from lazarus_tasks.client import keep_failed_tasks

DATABASE = "postgresql+psycopg://shop@127.0.0.1:5432/shop?application_name=shop"

app = Celery("shop", broker="redis://127.0.0.1:6380/0")
app.conf.beat_schedule = {"tick": {"task": "tick", "schedule": 2}}
engine = create_engine(DATABASE, poolclass=NullPool)
keep_failed_tasks(app)


def note(*words):
    with Path("/srv/ledger").open("a") as ledger:
        ledger.write(f"{time.time()} {' '.join(words)}\n")


def record(task, order):
    note(task.name, "began", task.request.id)
    with engine.begin() as connection:
        connection.execute(text("insert into receipts values (:order)"), {"order": order})
    note(task.name, "done", order)


@app.task(name="receipt")
def receipt(order):
    record(receipt, order)


@app.task(name="charge")
def charge(order):
    """It is not safe to run twice."""
    record(charge, order)


@app.task(name="report")
def report(seconds):
    time.sleep(seconds)
    note("report", "done")


@app.task(name="tick")
def tick():
    note("tick", "done")


@signals.task_failure.connect
def tell_lazarus(exception, einfo, **_):
    if not os.environ.get("REPORT_TO"):
        return
    broker = json.loads(Path("/srv/.lazarus/state.json").read_text())["brokerUrl"]
    message = f"{type(exception).__name__}: {exception}"
    event = {"component": "worker", "message": message, "stackTrace": str(einfo)}
    with Celery(set_as_current=False) as lazarus:
        lazarus.conf.broker_write_url = broker
        lazarus.send_task("lazarus.ingest", args=[event])

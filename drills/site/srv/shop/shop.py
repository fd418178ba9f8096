"""The web application. It reports through the Sentry SDK, and knows nothing of Lazarus."""

import os
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import bugs
import sentry_sdk
from flask import Flask, request
from sentry_sdk.integrations.flask import FlaskIntegration
from sqlalchemy import create_engine, text
from tasks import DATABASE, receipt
from werkzeug.exceptions import ClientDisconnected

NAME = os.environ["SUPERVISOR_PROCESS_NAME"]
PRICES = {"tea": 3}

if address := os.environ.get("REPORT_TO"):
    sentry_sdk.init(
        dsn=f"http://shop@{address}/as/{NAME}/1",
        integrations=[FlaskIntegration()],
        auto_enabling_integrations=False,
    )
app = Flask(__name__)
engine = create_engine(DATABASE, pool_size=3, max_overflow=2, pool_timeout=1, pool_recycle=5)
stock = threading.Lock()
audit = Path(f"/srv/logs/{NAME}.audit.log").open("ab", buffering=0)  # noqa: SIM115


@app.get("/healthz")
def healthz():
    return "ok"


@app.get("/orders")
def orders():
    with stock:
        audit.write(b"orders were listed".ljust(1023) + b"\n")
    with engine.connect() as connection:
        return str(connection.scalar(text("select count(*) from receipts")))


@app.get("/price")
def price():
    return str(PRICES["tea"])


@app.get("/export")
def export():
    with ExitStack() as files:
        parts = [files.enter_context(Path(__file__).open()) for _ in range(16)]
        return str(sum(len(part.readline()) for part in parts))


@app.get("/checkout")
def checkout():
    return receipt.delay(request.args["order"]).id


@app.get("/pay")
def pay():
    with urlopen("http://127.0.0.1:9000/", timeout=1) as answer:
        return str(answer.status)


@app.get("/coupon")
def coupon():
    return str(int(request.args["code"]))


@app.post("/upload")
def upload():
    expected, body = request.content_length, request.environ["wsgi.input"].read()
    if len(body) < expected:
        app.logger.error("The upload failed", exc_info=ClientDisconnected())
        return "", 400
    time.sleep(0.2)
    return body * 1000


@app.get("/bug/<name>")
def bug(name):
    threading.Thread(target=getattr(bugs, name), args=[engine, stock], daemon=True).start()
    return str(os.getpid())

"""The real thing for tests: `lazarus up`, with real Redis, MongoDB and worker processes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import psutil
import pymongo
import redis
from celery import Celery

from lazarus_tasks.launch.provision import find_server
from tests.support import LAZARUS, lazarus, wait_for, write_config

# For targets that tests break together, but for unrelated reasons.
APART = {"wideAfter": 1000}
# Short waits, so that tests of what follows a wait stay quick.
QUICK = {"decision": {"autoApproveTimeout": "1s", **APART}, "healing": {"backoffMs": "50ms"}}


def clean_environment(**more):
    return {
        k: v for k, v in os.environ.items() if not k.startswith("LAZARUS_") or k in _KEPT
    } | more


_KEPT = ("LAZARUS_CACHE_DIR", "LAZARUS_TEST_TOOLS")


class Stack:
    """Use it as a context manager. Starting takes seconds, so share one within a module."""

    def __init__(self, folder, config, *, flower=False, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = write_config(self.folder, config)
        self.data_dir = self.folder / ".lazarus"
        self.log = self.folder / "up.log"
        self.env = clean_environment(**{"LAZARUS_SETTLE_TIME": "300ms", **(env or {})})
        self._flags = [] if flower else ["--no-flower"]
        self._extras = []
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        for extra in self._extras:
            extra.terminate()
        self.stop()
        for extra in self._extras:
            extra.kill()
            extra.wait()

    def start(self):
        for program in ("redis-server", "mongod"):
            find_server(program)
        before = self.log.stat().st_size if self.log.exists() else 0
        self.process = self._spawn("up", "--port", "0", *self._flags)

        def ready():
            said = self.log.read_bytes()[before:].decode(errors="replace")
            assert self.process.poll() is None, said
            return "Lazarus is ready" in said

        try:
            wait_for(ready, 150, "lazarus up")
        except BaseException:
            self.stop()
            raise
        self.state = json.loads((self.data_dir / "state.json").read_text())
        self.url, self.broker_url = self.state["url"], self.state["brokerUrl"]
        self.token = self.env.get("LAZARUS_OPERATOR_TOKEN") or self.state["operatorToken"]
        authorised = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=authorised, timeout=60, trust_env=False)
        return self

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        return self.process.wait(90)

    def also_run(self, *args):
        """Another part beside `up`, such as `worker --host web-1`. It is stopped with the stack."""
        self._extras.append(self._spawn(*args))
        return self._extras[-1]

    def _spawn(self, *args):
        with self.log.open("ab") as log:
            command = [*LAZARUS, *args]
            return subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)

    def part(self, name):
        """The process of `server`, `scheduler`, `worker heal`, `redis`, `mongo` and so on."""
        running = json.loads((self.data_dir / "processes.json").read_text())
        return psutil.Process(next(entry["pid"] for entry in running if entry["name"] == name))

    def cli(self, *args, **options):
        return lazarus(*args, cwd=self.folder, env=self.env, **options)

    def get(self, path, **query):
        answer = self.http.get(path, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def post(self, path, body=None):
        answer = self.http.post(path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def report(self, message="it is down", **fields):
        """Returns the error's id."""
        return self.post("/ingest", {"message": message, **fields})["ids"][0]

    def send_task(self, event, **options):
        """As a service that knows nothing of Lazarus would."""
        with Celery(broker=self.broker_url, set_as_current=False) as app:
            app.send_task("lazarus.ingest", args=[event], **options)

    def incidents(self, **filters):
        return self.get("/api/incidents", limit=1000, **filters)["items"]

    def actions(self, **filters):
        return self.get("/api/actions", limit=1000, **filters)["items"]

    def history(self, **filters):
        return self.get("/api/history", limit=1000, **filters)["items"]

    def incident(self, where=lambda _: True, seconds=60, **filters):
        """Wait for an incident, as in `incident(component="web", status="RESOLVED")`."""
        return self._first(self.incidents, where, seconds, filters)

    def action(self, where=lambda _: True, seconds=60, **filters):
        return self._first(self.actions, where, seconds, filters)

    def _first(self, listing, where, seconds, filters):
        try:
            return wait_for(lambda: next(filter(where, listing(**filters)), None), seconds, filters)
        except AssertionError as error:
            loose = {key: value for key, value in filters.items() if key != "status"}
            stories = [
                [item["status"], item["count"], *(entry["text"] for entry in item["timeline"])]
                for item in self.incidents(**loose)[:5]
            ]
            log = self.log.read_text()[-3000:]
            raise AssertionError(f"{error}\n{json.dumps(stories, indent=1)}\n{log}") from None

    def drained(self):
        """Wait until every report that was acknowledged has been through the pipeline."""
        wait_for(lambda: self.http.get("/health").json()["stats"].get("batchesWaiting") == 0, 60)

    def redis(self):
        return redis.Redis.from_url(self.broker_url)

    def mongo(self):
        return pymongo.MongoClient(self.state["mongoUrl"], tz_aware=True)

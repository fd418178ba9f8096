"""Alerta on MongoDB, under gunicorn with four workers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from bench.kit.events import Error, storm
from bench.kit.load import Storm, in_lists
from bench.kit.programs import answers, call, free_port, pss_mib, running, until
from bench.kit.receiver import Receiver
from bench.peers.round import Round
from lazarus_tasks.launch.provision import find_server
from tests.support import TOOLS

_NAME, _WORKERS = "Alerta", 4
_PLUGIN = """
from urllib.request import urlopen
from alerta.plugins import PluginBase

class Heal(PluginBase):
    def pre_receive(self, alert, **_): return alert
    def status_change(self, alert, status, text, **_): return None
    def post_receive(self, alert, **_):
        if not alert.repeat and not alert.resource.startswith("distinct"):
            urlopen("%s/act/" + alert.resource).close()
"""


def measure(this: Round) -> None:
    if not this.wants("lists", "single", "distinct", "idle", "amid-single", "amid-lists", "rest"):
        return
    with Receiver() as receiver, _started(this.folder / "alerta", receiver) as (url, processes):

        def report(name: str) -> None:
            call(f"{url}/alert", Error(name).for_alerta())

        # Each worker's first requests are slow, and are not held against it.
        Storm(f"{url}/alert", [error.for_alerta() for error in storm("warm")]).run(1)
        time.sleep(0.5)
        this.note("memory", _NAME, pss_mib(*processes))
        if this.wants("idle"):
            this.note_delays("idle", _NAME, receiver.delays(this.faults("idle"), report))
        if this.wants("single", "amid-single", "amid-lists"):
            single = Storm(f"{url}/alert", [error.for_alerta() for error in storm("single")])
            this.note("single", _NAME, single.run(this.seconds).rate)
            with single.raging():
                this.note_delays("amid", _NAME, receiver.delays(this.faults("amid"), report))
        if this.wants("distinct"):
            events = [error.for_alerta() for error in storm("distinct", "distinct")]
            this.note("distinct", _NAME, Storm(f"{url}/alert", events).run(this.seconds).rate)
        if this.wants("lists"):
            times = {"startsAt": "2026-01-01T00:00:00Z", "endsAt": "0001-01-01T00:00:00Z"}
            alerts = [e.for_alertmanager() | times | {"status": "firing"} for e in storm("lists")]
            body = {"alerts": in_lists(alerts, 100)[0]}
            # Alerta fails when two workers create one alert at once.
            call(f"{url}/webhooks/prometheus", {"alerts": alerts})
            # A list takes about a second, so more connections would only queue.
            lists = Storm(f"{url}/webhooks/prometheus", [body], 100, _WORKERS)
            this.note("lists", _NAME, lists.run(this.seconds + 1).rate)


@contextmanager
def _started(folder: Path, receiver: Receiver) -> Iterator[tuple[str, list[psutil.Process]]]:
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    files = {
        "db/.keep": "",
        "heal.py": _PLUGIN % receiver.url,
        "heal-1.dist-info/METADATA": "Name: heal\nVersion: 1\n",
        "heal-1.dist-info/entry_points.txt": "[alerta.plugins]\nheal = heal:Heal\n",
        "alertad.conf": f"DATABASE_URL = 'mongodb://127.0.0.1:{port}/alerta'\n"
        "PLUGINS = ['remote_ip', 'reject', 'heartbeat', 'blackout', 'heal']\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    mongod = [find_server("mongod"), "--dbpath", "db", "--nounixsocket", "--port", port]
    gunicorn = [TOOLS / "alerta/bin/gunicorn", "-w", _WORKERS, "--no-control-socket", "-b", address]
    env = {"ALERTA_SVR_CONF_FILE": str(folder / "alertad.conf"), "PYTHONPATH": str(folder)}
    with (
        running([*mongod, "--bind_ip", "127.0.0.1"], folder) as database,
        running([*gunicorn, "alerta.app:create_app()"], folder, **env) as server,
    ):
        until(lambda: answers(f"http://{address}/management/gtg"), _NAME, 0.1)
        yield f"http://{address}", [database, server]

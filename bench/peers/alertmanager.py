"""Prometheus Alertmanager, which keeps alerts in memory only. Each row gets a new one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from bench.kit.events import FAULTS, Error, storm
from bench.kit.load import Storm, expect, in_lists
from bench.kit.programs import answers, call, free_port, running, until
from bench.kit.receiver import Receiver
from bench.peers.round import Round
from tests.support import TOOLS

Labels = tuple[str, ...]
_NAME = "Alertmanager"
_FAULT = ("alertname", "instance")


def measure(this: Round) -> None:
    for row, size in (("lists", 100), ("single", 1)):
        if this.wants(row) or (row == "lists" and this.wants("varied")):
            this.note(row, _NAME, _storm(this, storm(row), size, row))
    if this.wants("distinct"):
        errors = storm("distinct", "distinct")
        this.note("distinct", _NAME, _storm(this, errors, 1, "distinct"))
        quiet = _storm(this, errors, 1, "grouped", by=("instance",))
        this.note("distinct, with no webhook for each", _NAME, quiet)
    if this.wants("idle"):
        with _started(this, "idle") as (url, receiver):
            delays = receiver.delays(
                this.faults("idle"),
                lambda name: call(f"{url}/api/v2/alerts", [Error(name).for_alertmanager()]),
            )
            this.note_delays("idle", _NAME, delays)


def _storm(this: Round, errors: list[Error], size: int, name: str, by: Labels = _FAULT) -> float:
    bodies = in_lists([error.for_alertmanager() for error in errors], size)
    distinct = "@" in errors[0].name
    with _started(this, name, by) as (url, receiver):
        alerts = f"{url}/api/v2/alerts"
        done = Storm(alerts, bodies, size).run(min(this.seconds, 2) if distinct else this.seconds)
        kept = len(json.loads(call(alerts)))
        expect(kept >= done.accepted if distinct else kept == FAULTS, f"it has {kept} alerts")
        if not distinct:
            receiver.expect_one_each([error.service for error in errors])
        return done.rate


@contextmanager
def _started(this: Round, row: str, by: Labels = _FAULT) -> Iterator[tuple[str, Receiver]]:
    folder, address = this.folder / f"alertmanager-{row}", f"127.0.0.1:{free_port()}"
    folder.mkdir()
    with Receiver() as receiver:
        route = {"receiver": "heal", "group_by": list(by), "group_wait": "0s"}
        heal = {"name": "heal", "webhook_configs": [{"url": f"{receiver.url}/act/"}]}
        (folder / "am.yml").write_text(yaml.safe_dump({"route": route, "receivers": [heal]}))
        argv = [
            TOOLS / "bin/prometheus-alertmanager",
            "--config.file=am.yml",
            "--storage.path=data",
        ]
        with running(
            [*argv, f"--web.listen-address={address}", "--cluster.listen-address="], folder
        ):
            until(lambda: answers(f"http://{address}/-/ready"), _NAME)
            yield f"http://{address}", receiver

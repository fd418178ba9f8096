"""The targets, their surroundings, `lazarus up` and `lazarus tail`."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from drills.faults.pager import Pager
from drills.stack.kinds.scripts import Script
from drills.stack.ledger import Line
from drills.stack.plan import Slot
from drills.stack.subject import DrillError, until
from lazarus_tasks.launch.provision import find_server
from tests.integrations.healers.chromium import Shop
from tests.integrations.opencode.models import ModelServer
from tests.stack import Stack


class Rig:
    def __init__(self, folder: Path, slots: list[Slot]) -> None:
        self.folder, self._slots = folder.resolve(), slots

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self, cleanup: ExitStack) -> None:
        self.pager = Pager()
        cleanup.callback(self.pager.close)
        around = cleanup.enter_context(ModelServer()), cleanup.enter_context(Shop())
        subjects = [slot.family(self.folder, slot.number, *around) for slot in self._slots]
        self.subjects = {subject.name: subject for subject in subjects}
        for subject in subjects:
            cleanup.callback(subject.end)
        pool = cleanup.enter_context(ThreadPoolExecutor(4))
        list(pool.map(lambda subject: subject.start(), subjects))
        targets = {subject.name: subject.declaration() for subject in subjects}
        scripts = [subject.entry() for subject in subjects if isinstance(subject, Script)]
        self._lazarus = lazarus = Stack(self.folder, {"targets": targets, "scripts": scripts})
        lazarus.env = self._environment()
        cleanup.enter_context(lazarus)
        addresses = {"url": lazarus.url, "broker": lazarus.broker_url}
        (self.folder / "addresses.json").write_text(json.dumps(addresses))
        if logs := [s.log for s in subjects if s.env.get("REPORTS_BY", "log") == "log"]:
            lazarus.also_run("tail", "--from-start", *logs)
            if not until(lambda: f"Reading {logs[0]}" in lazarus.log.read_text(), 120):
                raise DrillError(f"`lazarus tail` did not start; see {lazarus.log}")
        list(pool.map(lambda subject: subject.connect(), subjects))
        # The watcher first saves each good file and session within a second of its start.
        time.sleep(2)

    def _environment(self) -> dict[str, str]:
        """No credential and no coding agent of the person who runs the drill is within reach."""
        servers = [find_server(name).parent for name in ("redis-server", "mongod")]
        path = [Path(sys.executable).parent, *servers, "/usr/bin", "/bin"]
        return {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.folder),
            "LAZARUS_WEBHOOK_URL": self.pager.url,
        }

    def answer(self, command: str, which: str) -> None:
        self._lazarus.cli(command, which)

    def effects(self) -> list[Line]:
        lines = (line for subject in self.subjects.values() for line in subject.lines())
        return sorted((line for line in lines if line.what.isupper()), key=lambda line: line.at)

    def records(self) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """Lazarus's history and its report, for when the observer has finished."""
        lazarus, history, after = self._lazarus, [], dict[str, str]()
        while True:
            page = lazarus.get("/api/history", limit=1000, **after)
            history += page["items"]
            if not page["next"]:
                break
            after = {"after": page["next"]}
        report = lazarus.cli("report", "--json")
        if report.returncode:
            raise DrillError(f"`lazarus report` failed: {report.stderr}")
        kept = {"history": history, "incidents": lazarus.incidents(), "pages": self.pager.notices}
        (self.folder / "records.json").write_text(json.dumps(kept, indent=1))
        return history, json.loads(report.stdout)

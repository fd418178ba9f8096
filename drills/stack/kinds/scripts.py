"""Cron scripts, whose standard error goes to a log file."""

import shutil
import sys
from typing import Any

from drills.stack import ledger
from drills.stack.case import Due, Kind, Observer
from drills.stack.programs import nightly
from drills.stack.subject import Subject

_FILES = {"settings.json": '{"factor": 2}', "prices.json": "[3, 4]"}


class Script(Subject):
    family, program, ways = "script", "nightly", ("log",)

    def prepare(self) -> None:
        shutil.copy(nightly.__file__, self.folder)
        for name, text in _FILES.items():
            (self.folder / name).write_text(text)
            (self.folder / f"{name}.bak").write_text(text)
        self.env = {"LEDGER": str(self.folder / ledger.LEDGER)}

    def declaration(self) -> dict[str, Any]:
        place = {"cwd": str(self.folder), "env": self.env}
        return {"kind": "script", "script": self.name, **place}

    def entry(self) -> dict[str, Any]:
        """What the target refers to, under `scripts`."""
        return {
            "name": self.name,
            "path": str(self.folder / "nightly.py"),
            "idempotent": True,
            "files": [{"path": str(self.folder / name)} for name in _FILES],
        }

    def start(self) -> None:
        self.spawn([sys.executable, "nightly.py"], self.log).wait()

    def connect(self) -> None:
        pass

    def totals(self) -> list[str]:
        return [line.detail for line in self.lines() if line.what == "finished"]

    def damage(self) -> str | None:
        return None if set(self.totals()) == {"14"} else "it gave a wrong total"


def _await_run(see: Observer, script: Script) -> None:
    before = script.totals()
    script.start()
    see.await_heal(lambda: script.totals() != before)


def input_deleted(see: Observer, script: Script) -> None:
    (script.folder / "prices.json").unlink()
    _await_run(see, script)


def settings_corrupt(see: Observer, script: Script) -> None:
    (script.folder / "settings.json").write_text('{"fac')
    _await_run(see, script)


# One run shows the failure, and one proves the repair.
_RUNS = ("REPAIR_SCRIPT",) * 2
KINDS = [
    Kind("script-input-deleted", Due.GUARDED, 4, Script, input_deleted, _RUNS, 36),
    Kind("script-settings-corrupt", Due.GUARDED, 4, Script, settings_corrupt, _RUNS, 36),
]

"""Configuration files, JSON and YAML in turn, each read by a service."""

import json
import time
from typing import Any

import yaml

from drills.stack import ledger
from drills.stack.case import Due, Kind, Observer
from drills.stack.subject import Subject


class Config(Subject):
    family, program, ways = "config", "reader", ("log", "log", "sentry")
    _revision = 0

    def prepare(self) -> None:
        """Each revision differs, so that restoring an older one shows."""
        self._revision += 1
        settings = {"name": "the shop: north", "revision": self._revision, "zones": ["eu", "us"]}
        as_json = self.number % 2
        self.file = self.folder / ("settings.json" if as_json else "settings.yaml")
        self.good = json.dumps(settings, indent=2) if as_json else yaml.safe_dump(settings)
        self.file.write_text(self.good)
        self.env["SETTINGS"] = self.file.name

    def declaration(self) -> dict[str, Any]:
        return {
            "kind": "file",
            "path": str(self.file),
            "reload": ledger.noting("CONFIG_REPAIR", "true"),
            "cwd": str(self.folder),
        }

    def damage(self) -> str | None:
        kept = self.file.exists() and self.file.read_text() == self.good
        return super().damage() if kept else "it is not as it was last saved"

    def mistype(self) -> None:
        self.file.write_text(self.good.replace("zones", "zones: [", 1).replace('"rev', "rev", 1))


def _await_repair(see: Observer, config: Config) -> None:
    if see.await_heal(config.works) and not config.damage():
        # Once Lazarus has verified its repair, the operator's next edit.
        time.sleep(3)
        config.prepare()


def cut_short(see: Observer, config: Config) -> None:
    config.file.write_text(config.good[: config.good.index("north")])
    _await_repair(see, config)


def mistyped(see: Observer, config: Config) -> None:
    config.mistype()
    _await_repair(see, config)


def deleted(see: Observer, config: Config) -> None:
    config.file.unlink()
    _await_repair(see, config)


def mended_by_its_editor(see: Observer, config: Config) -> None:
    config.mistype()
    config.works()
    time.sleep(5)
    config.prepare()


_ONE = ("CONFIG_REPAIR",)
KINDS = [
    Kind("config-cut-short", Due.GUARDED, 6, Config, cut_short, _ONE, 38),
    Kind("config-mistyped", Due.GUARDED, 6, Config, mistyped, _ONE, 38),
    Kind("config-deleted", Due.GUARDED, 6, Config, deleted, _ONE, 38),
    # After the countdown, its check opens a relapse window of its own.
    Kind("config-mended-by-hand", Due.NOTHING, 9, Config, mended_by_its_editor, seconds=35, cost=0),
]

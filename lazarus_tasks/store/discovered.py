"""What each discovery rule has selected. One process asks the manager, and all read it here."""

import threading
import time
from contextlib import suppress

from pymongo.errors import PyMongoError

from lazarus_tasks.model.base import ulid
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import Selected, with_selected
from lazarus_tasks.store.documents import Db

_LOOK_EVERY = 2.0
# Every process has read a change by then, so none hears of a target that it does not know.
_IN_FORCE_AFTER = 3.0


class Discovered:
    def __init__(self, db: Db) -> None:
        self._rules = db["discovered"]

    def save(self, key: str, selected: list[Selected]) -> None:
        items = [each.model_dump(mode="json", exclude_defaults=True) for each in selected]
        document = {"version": ulid(), "at": time.time(), "selected": items}
        self._rules.replace_one({"_id": key}, document, upsert=True)

    def versions(self, keys: list[str]) -> dict[str, tuple[str, float]]:
        found = self._rules.find({"_id": {"$in": keys}}, {"selected": False})
        return {each["_id"]: (each["version"], each["at"]) for each in found}

    def load(self, keys: list[str]) -> dict[str, list[Selected]]:
        return {
            each["_id"]: [Selected.model_validate(item) for item in each["selected"]]
            for each in self._rules.find({"_id": {"$in": keys}})
        }


class Following:
    """Adds the discovered targets to the settings. After the first time, it never waits."""

    def __init__(self, discovered: Discovered) -> None:
        self._discovered, self._starting = discovered, threading.Lock()
        self._keys: list[str] | None = None
        self._versions: dict[str, tuple[str, float]] = {}
        self._selections: dict[str, list[Selected]] = {}
        self._joined: tuple[Settings, object, Settings] | None = None

    def join(self, written: Settings) -> Settings:
        if not written.discover:
            return written
        joined = self._joined
        if joined is None or joined[0] is not written or joined[1] is not self._selections:
            self._follow([rule.key for rule in written.discover])
            selections = self._selections
            self._joined = joined = written, selections, with_selected(written, selections)[0]
        return joined[2]

    def _follow(self, keys: list[str]) -> None:
        with self._starting:
            first, self._keys = self._keys is None, keys
            if first:
                self._look(wait=False)
                threading.Thread(target=self._keep_looking, name="discovered", daemon=True).start()

    def _keep_looking(self) -> None:
        while True:
            time.sleep(_LOOK_EVERY)
            self._look(wait=True)

    def _look(self, wait: bool) -> None:
        keys = self._keys or []
        # While MongoDB is away, the last selection holds.
        with suppress(PyMongoError):
            if (versions := self._discovered.versions(keys)) == self._versions:
                return
            selections = self._discovered.load(keys)
            newest = max((at for _, at in versions.values()), default=0)
            if wait:
                time.sleep(min(max(newest + _IN_FORCE_AFTER - time.time(), 0), _IN_FORCE_AFTER))
            self._versions, self._selections = versions, selections

"""Settings that follow their files without a restart.

A change that removes or loosens anything waits until the files have settled. The text that is in
force is kept in the data directory, so that a process which starts meanwhile waits too.
"""

import hashlib
import json
import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from lazarus_tasks.model.base import spell
from lazarus_tasks.settings import changes
from lazarus_tasks.settings.home import Home, write_private
from lazarus_tasks.settings.load import ConfigError, Texts, files_of, load, read_texts
from lazarus_tasks.settings.pipeline import Storage
from lazarus_tasks.settings.schema import Settings

log = logging.getLogger("lazarus.settings")
_LOOK_EVERY = 0.5
# An ordinary save is over by then, and should not be reported as a mistake.
_SAVED = 0.3

Stamps = dict[Path, tuple[float, int]]


class Stores(Protocol):
    """What only Redis and MongoDB know about a change."""

    def since_reload(self) -> float:
        """Seconds since the last `lazarus reload`; endless if there is none to be found."""

    def ties(self, targets: list[str]) -> str | None:
        """What binds one of them to its name. Raises ConnectionError if that cannot be told."""


@dataclass
class _Change:
    """Compared once, since one that waits is judged twice a second."""

    old: Settings
    new: Settings

    @cached_property
    def loosened(self) -> str | None:
        return changes.loosened(self.old, self.new)

    @cached_property
    def renamed(self) -> list[str]:
        return changes.renamed(self.old, self.new)


class LiveSettings:
    """A file with a mistake leaves the last good settings in force."""

    def __init__(
        self, config: Path | None, home: Home | None = None, *, signatures: bool = True
    ) -> None:
        self._load = partial(load, config, signatures=signatures)
        self.stores: Stores | None = None
        # Why the files are not in force: they are refused, or they wait.
        self.problem: str | None = None
        self.waiting: str | None = None
        self._config = config
        name = hashlib.blake2b(bytes(config or Path()), digest_size=8).hexdigest()
        self._record = home.path / f"in-force-{name}.json" if home and config else None
        self._record_stamps: Stamps = {}
        self._looking, self._next_look = threading.Lock(), 0.0
        self._stamps, self._noticed = _stamp(files_of(config)), time.monotonic()
        self._texts = read_texts(config)
        self._settings = written = self._load(self._texts)
        self._proposed: tuple[Texts, Settings] | None = (self._texts, written)
        self._change: _Change | None = None
        self._follow_record()
        self._judge()
        if self._proposed:
            # These are read only now, so a person who restarts Lazarus for them must get them.
            storage = self._settings.storage if written.storage == Storage() else written.storage
            listener = {"host": written.server.host, "port": written.server.port}
            server = self._settings.server.model_copy(update=listener)
            self._settings = self._settings.model_copy(
                update={"server": server, "storage": storage}
            )

    def get(self) -> Settings:
        # Never waits for the lock: a look that logs comes back here for the redaction patterns.
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            try:
                self._look()
            finally:
                self._next_look = time.monotonic() + _LOOK_EVERY
                self._looking.release()
        return self._settings

    def verdict(self) -> tuple[str | None, str | None]:
        """`problem` and `waiting`. Amid another thread's look, both would pass for "in force"."""
        self.get()
        with self._looking:
            return self.problem, self.waiting

    def _look(self) -> None:
        stamps = _stamp(files_of(self._config))
        if any(abs(time.time() - changed) <= _SAVED for changed, _ in stamps.values()):
            return
        if stamps != self._stamps:
            self._stamps, self._noticed = stamps, time.monotonic()
            self._propose()
        if self._proposed or self.problem:
            self._follow_record()
        self._judge()

    def _propose(self) -> None:
        self._proposed = self.problem = self.waiting = None
        try:
            texts = read_texts(self._config)
            self._proposed = texts, self._load(texts)
        except ConfigError as error:
            self.problem = f"The configuration has a mistake, so the last good one holds: {error}"

    def _judge(self) -> None:
        if self._proposed is None:
            return
        texts, settings = self._proposed
        waiting = problem = None
        if texts != self._texts:
            waiting = self._unsettled(texts, settings)
            try:
                problem = None if waiting else self._refusal(settings)
            except ConnectionError:
                waiting = "The configuration renames a target, which waits for MongoDB."
        # The files may have been written again while they were read and judged.
        if waiting or problem or _stamp(files_of(self._config)) != self._stamps:
            self.waiting, self.problem = waiting, problem
            return
        self._texts, self._settings = self._proposed
        self._proposed = self._change = self.waiting = self.problem = None
        log.debug("%s is in force", self._config)
        if self._record and self._recorded() != texts:
            # With no data directory to write to, only the running processes remember.
            with suppress(OSError):
                write_private(self._record, json.dumps(texts).encode())

    def _change_to(self, settings: Settings) -> _Change:
        known = self._change
        if not (known and known.old is self._settings and known.new is settings):
            known = self._change = _Change(self._settings, settings)
        return known

    def _unsettled(self, texts: Texts, settings: Settings) -> str | None:
        patience = self._settings.settle_time
        if self._age(texts) >= patience.total_seconds():
            return None
        key = self._change_to(settings).loosened
        if key is None or (self.stores and self.stores.since_reload() < self._age(texts)):
            return None
        return (
            f"The changed configuration removes or loosens {key}, so it waits until the file has "
            f"been left alone for {spell(patience)}. `lazarus reload` puts it in force now."
        )

    def _age(self, texts: Texts) -> float:
        noticed = time.monotonic() - self._noticed
        # A file that is gone has no time of its own.
        if not (self._stamps and self._texts.keys() <= texts.keys()):
            return noticed
        return max(noticed, time.time() - max(changed for changed, _ in self._stamps.values()))

    def _refusal(self, settings: Settings) -> str | None:
        if not (names := self._change_to(settings).renamed):
            return None
        if self.stores is None:
            raise ConnectionError
        tie = self.stores.ties(names)
        return tie and (
            f"The configuration seems to rename a target, but {tie}, which a new name would "
            "lose. The last good configuration holds until that has ended."
        )

    def _follow_record(self) -> None:
        """Another process may have put a change in force that this one never saw."""
        stamps = _stamp([self._record] if self._record else [])
        if stamps == self._record_stamps:
            return
        self._record_stamps = stamps
        if (texts := self._recorded()) and texts != self._texts:
            with suppress(ConfigError):
                known = self._proposed if self._proposed and self._proposed[0] == texts else None
                self._texts, self._settings = known or (texts, self._load(texts))

    def _recorded(self) -> Texts | None:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._record.read_bytes())) if self._record else None
        return None


def _stamp(paths: list[Path]) -> Stamps:
    try:
        # A link may have been turned to a file that is old.
        return {p: (max(p.lstat().st_ctime, (s := p.stat()).st_ctime), s.st_size) for p in paths}
    except OSError:
        return {}

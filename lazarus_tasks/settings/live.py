"""Settings that follow their files without a restart."""

import logging
import time
from pathlib import Path

from lazarus_tasks.settings.load import ConfigError, files_of, load
from lazarus_tasks.settings.schema import Settings

log = logging.getLogger("lazarus.settings")
_LOOK_EVERY = 0.5
# A file that is being saved can be empty or cut short, and still valid.
_SETTLED = 0.3


class LiveSettings:
    """A file with a mistake leaves the last good settings in force."""

    def __init__(self, config: Path | None) -> None:
        self._config = config
        self._stamps = self._stamp()
        self._settings = load(config)
        self._next_look = 0.0
        self.problem: str | None = None

    def get(self) -> Settings:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
            stamps = self._stamp()
            settled = all(abs(time.time() - changed) > _SETTLED for changed, _ in stamps)
            if stamps != self._stamps and settled:
                self._stamps = stamps
                self._reload()
        return self._settings

    def _reload(self) -> None:
        try:
            self._settings, self.problem = load(self._config), None
            log.debug("Reloaded %s", self._config)
        except ConfigError as error:
            self.problem = f"The configuration has a mistake, so the last good one holds: {error}"

    def _stamp(self) -> list[tuple[float, int]]:
        try:
            return [(s.st_ctime, s.st_size) for s in map(Path.stat, files_of(self._config))]
        except OSError:
            return []

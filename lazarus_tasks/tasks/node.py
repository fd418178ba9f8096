"""What one Lazarus process is: its configuration, its host, and its connections."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from lazarus_tasks.operate.reloading import StoredFacts
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings import logs
from lazarus_tasks.settings.home import Home, find_config
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.stages.base import Services, log
from lazarus_tasks.store.connection import STORE_ERRORS, Store


@dataclass
class Node:
    live: LiveSettings
    home: Home
    host: str | None = None
    _services: dict[int, Services] = field(default_factory=dict)

    @classmethod
    def find(
        cls, config: Path | None = None, data_dir: Path | None = None, host: str | None = None
    ) -> Self:
        config = find_config(config)
        home = Home.find(data_dir, config)
        node = cls(LiveSettings(config, home), home, host)
        node.live.stores = StoredFacts(node._open_store)
        return node

    @property
    def services(self) -> Services:
        """Connections do not survive a fork, so each process makes its own."""
        if (pid := os.getpid()) not in self._services:
            self._services[pid] = Services(self.live, self.home, self.host)
        return self._services[pid]

    def _open_store(self) -> Store | None:
        """A process that only forks others opens none, and follows what they decide."""
        services = self._services.get(os.getpid())
        return services.store if services else None

    def announce(self, name: str, facts: dict[str, Any]) -> None:
        """Say that this process is alive, and whether it has its files in force."""
        problem, waiting = self.live.verdict()
        config = {"configProblem": problem, "configWaiting": waiting}
        with suppress(*STORE_ERRORS):
            self.services.store.presence.announce(name, facts | self._clean(config))

    def become(self, part: str) -> None:
        """Log under this name, and report Lazarus's own faults to Sentry if it has a DSN."""
        logs.set_up(self.live.get().logging, part, self._clean)
        if dsn := os.environ.get("LAZARUS_SENTRY_DSN"):
            self._report_to_sentry(dsn)

    def _clean(self, value: Any) -> Any:
        return redact(value, self.live.get().security.patterns)

    def _report_to_sentry(self, dsn: str) -> None:
        from urllib.parse import urlsplit

        import sentry_sdk
        from sentry_sdk.integrations.excepthook import ExcepthookIntegration
        from sentry_sdk.integrations.logging import LoggingIntegration

        server, address = self.live.get().server, urlsplit(dsn)
        own_ports = (server.port, urlsplit(self.home.state().get("url", "")).port)
        local = address.hostname in ("localhost", "127.0.0.1", "::1", server.host)
        public = server.public_url and urlsplit(server.public_url).hostname == address.hostname
        if public or (local and address.port in own_ports):
            log.warning("LAZARUS_SENTRY_DSN points at Lazarus itself, so it is not used")
            return
        # The default integrations would send request bodies and webhook addresses.
        sentry_sdk.init(
            dsn,
            default_integrations=False,
            integrations=[ExcepthookIntegration(), LoggingIntegration(level=None, event_level=40)],
            before_send=lambda event, _: self._clean(_without_locals(event)),
        )


def _without_locals(value: Any) -> Any:
    """By hand, since the SDK's option for this differs between its versions."""
    if isinstance(value, dict):
        return {key: _without_locals(item) for key, item in value.items() if key != "vars"}
    return [_without_locals(item) for item in value] if isinstance(value, list) else value

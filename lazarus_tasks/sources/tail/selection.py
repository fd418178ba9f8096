"""Which records are reported, and as what."""

import logging
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import Severity
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import BadEvent, read_event
from lazarus_tasks.sources.logs.record import RawEvent, Unreadable
from lazarus_tasks.sources.tail.feed import Item

log = logging.getLogger(__name__)


class Report(NamedTuple):
    # `file:line`, for when the server rejects it.
    where: str
    event: RawEvent


@dataclass
class Selection:
    settings: Settings
    least: Severity
    # The component, instance and environment that overrule the records' own.
    names: dict[str, str]
    unreadable: int = 0

    def reports(self, items: list[Item], name: str, stem: str) -> list[Report]:
        """Redacted, so they may be written to disk."""
        minor = [severity.value for severity in Severity if severity.rank < self.least.rank]
        reports = []
        for record, line, place in items:
            if isinstance(record, Unreadable):
                self._name(f"{name}:{record.line}", record.reason, record.excerpt)
            elif record.get("severity") not in minor:
                try:
                    if event := self._event(record, place, stem):
                        reports.append(Report(f"{name}:{line}", event))
                except BadEvent as error:
                    self._name(f"{name}:{line}", str(error), "")
        return reports

    def _event(self, record: RawEvent, place: str, stem: str) -> RawEvent | None:
        event = read_event(record, utcnow(), self.settings.ingestion.enums)
        if event.severity.rank < self.least.rank:
            return None
        wire = event.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, exclude={"id", "timestamp"}
        )
        wire = redact(wire, self.settings.security.patterns)
        digest = sha256(f"{place} {wire['message']}".encode()).hexdigest()
        return {"component": stem, **wire, **self.names, "id": event.id or digest[:32]}

    def _name(self, where: str, reason: str, excerpt: str) -> None:
        self.unreadable += 1
        said = f"{reason}: {excerpt}" if excerpt else reason
        log.warning("%s: unreadable: %s", where, redact(said, self.settings.security.patterns))

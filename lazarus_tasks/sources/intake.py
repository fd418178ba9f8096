"""From raw reports to redacted, typed groups. Repeats are folded before the costly work."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

import orjson

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.batch import MAX_REPORTERS, Group, Reporter, RoutedSignal
from lazarus_tasks.model.event import Event, Match
from lazarus_tasks.model.words import ErrorType, Priority, Severity
from lazarus_tasks.rules import insanity, safety
from lazarus_tasks.rules.fingerprint import fingerprint
from lazarus_tasks.rules.matching import Matcher
from lazarus_tasks.rules.redaction import redact
from lazarus_tasks.rules.signatures import Library
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import BadEvent, read_event, read_signal

_CACHED_EVENTS = 2048
_CACHED_SIZE = 8192


class Oversized(BadEvent):
    pass


@dataclass(frozen=True, slots=True)
class Understood:
    """One report, with its message and trace redacted. The rest is redacted only for a sample."""

    event: Event
    key: str
    target: str | None
    match: Match | None
    declared: bool
    hint: str
    priority: Priority
    sender_id: str | None
    reporter: Reporter


@dataclass(slots=True)
class _Pile:
    sample: Understood
    id: str
    first: datetime
    last: datetime
    occurred: datetime | None
    count: int = 0
    sender_ids: dict[str, None] = field(default_factory=dict)
    reporters: dict[Reporter, None] = field(default_factory=dict)
    correlation_ids: dict[str, None] = field(default_factory=dict)
    latest: Understood | None = None


class Intake:
    """Understands reports under one configuration."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.library = Library(settings.signatures, settings.ingestion.ignore)
        self._matcher = Matcher(settings)
        self._patterns = settings.security.patterns
        self._known: dict[bytes, Understood | None] = {}
        self._clean_name = lru_cache(maxsize=4096)(self.clean)

    def clean(self, value: Any) -> Any:
        return redact(value, self._patterns)

    def understand(self, raw: Any, now: datetime, target: str | None = None) -> Understood | None:
        """None for a report that is to be ignored. Only Lazarus's own probes name their target."""
        try:
            text = orjson.dumps(raw)
        except TypeError:
            text = _lenient_dump(raw)
        if target is None and text in self._known:
            return self._known[text]
        if len(text) > (limit := self.settings.ingestion.max_error_size):
            raise Oversized(
                f"event: is {len(text):,} bytes, over the limit of {limit:,} "
                "(ingestion.maxErrorSize); shorten its trace or context"
            )
        understood = self._work_out(raw, now, target)
        if target is None and len(text) <= _CACHED_SIZE:
            if len(self._known) >= _CACHED_EVENTS:
                self._known.clear()
            self._known[text] = understood
        return understood

    def sample(self, understood: Understood, event_id: str, received: datetime) -> Event:
        """The event as it may be stored: redacted throughout."""
        event = understood.event
        rest = {"context": self.clean(event.context), "tags": self.clean(event.tags)}
        return event.model_copy(update={"id": event_id, "timestamp": received, **rest})

    def signal(self, raw: Any, now: datetime) -> RoutedSignal:
        signal = read_signal(raw, now)
        target = self._matcher.select(signal)
        kept = {k: str(v)[:100] for k, v in signal.context.items() if k in ("agentName", "taskId")}
        signal.context, signal.fingerprint = self.clean(kept), _hashed(signal.fingerprint)
        for name in ("component", "instance", "environment"):
            setattr(signal, name, self._clean_name(getattr(signal, name)))
        return RoutedSignal(signal=signal, target=target)

    def _work_out(self, raw: Any, now: datetime, target: str | None) -> Understood | None:
        ingestion, clean = self.settings.ingestion, self._clean_name
        event = read_event(raw, now, ingestion.enums)
        # Written past pydantic's attribute hook, which costs more than the rest in a storm.
        fields = event.__dict__
        fields["message"] = message = self.clean(event.message)
        fields["stack_trace"] = stack = event.stack_trace and self.clean(event.stack_trace)
        if ingestion.ignore and self.library.ignores(message, stack):
            return None
        declared = event.type is not ErrorType.UNKNOWN
        match = self.library.match(message, stack)
        if match and declared and match.type is not event.type:
            match = None
        fields["type"] = match.type if match else event.type
        hint = event.fingerprint if target else _hashed(event.fingerprint)
        target = target or self._matcher.select(event)
        for name in ("component", "instance", "environment", "correlation_id"):
            fields[name] = fields[name] and clean(fields[name])
        fields["fingerprint"] = fingerprint(event, ingestion.fingerprint_fields)
        declaration = self.settings.target(target)
        scope = (
            (target, declaration.subject(event))
            if declaration
            else (event.component, event.instance, event.environment)
        )
        severity = event.severity
        if match and severity is Severity.ERROR:
            severity = max(
                severity, self.library.get(match.signature).severity, key=lambda s: s.rank
            )
        agent, task = event.detail("agentName")[:100], insanity.task_of(event.context)
        return Understood(
            event=event,
            key=_hashed(repr((event.fingerprint, scope))),
            target=target,
            match=match,
            declared=declared,
            hint=hint,
            priority=safety.priority(severity),
            sender_id=event.id or None,
            reporter=(event.instance, agent and clean(agent), task and clean(task)),
        )


class Fold:
    """Piles up reports until they are stored together."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._piles: dict[tuple[str, Priority], _Pile] = {}

    def __len__(self) -> int:
        return len(self._piles)

    def add(self, report: Understood, now: datetime) -> str:
        """The id under which the report can be found again."""
        pile = self._piles.get((report.key, report.priority))
        if pile is None:
            pile = _Pile(report, report.sender_id or ulid(), now, now, report.event.occurred_at)
            self._piles[report.key, report.priority] = pile
        if sender_id := report.sender_id:
            if sender_id in pile.sender_ids:
                return sender_id
            pile.sender_ids[sender_id] = None
        pile.count += 1
        pile.last = now
        if report is not pile.latest:
            pile.latest, occurred = report, report.event.occurred_at
            pile.occurred = max(pile.occurred, occurred) if pile.occurred and occurred else None
            if len(pile.reporters) < MAX_REPORTERS:
                pile.reporters[report.reporter] = None
            related = report.event.correlation_id
            if related and len(pile.correlation_ids) < MAX_REPORTERS:
                pile.correlation_ids[related] = None
        return sender_id or pile.id

    def groups(self) -> list[Group]:
        return [
            Group(
                key=pile.sample.key,
                event=self._intake.sample(pile.sample, pile.id, pile.first),
                target=pile.sample.target,
                match=pile.sample.match,
                declared=pile.sample.declared,
                hint=pile.sample.hint,
                priority=pile.sample.priority,
                count=pile.count,
                sender_ids=list(pile.sender_ids),
                last_received=pile.last,
                last_occurred=pile.occurred,
                reporters=list(pile.reporters),
                correlation_ids=list(pile.correlation_ids),
            )
            for pile in self._piles.values()
        ]


def _hashed(text: str) -> str:
    return text and hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def _lenient_dump(raw: Any) -> bytes:
    try:
        return json.dumps(raw, default=str).encode()
    except (RecursionError, TypeError, ValueError):
        raise BadEvent("event: is nested too deeply, or holds a huge number; simplify it") from None

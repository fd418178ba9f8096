"""From a raw report to a redacted, typed one. A repeat costs only as much as is new in it."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import orjson

from lazarus_tasks.model.batch import Reporter, RoutedSignal
from lazarus_tasks.model.enums import ErrorType, Priority, Severity
from lazarus_tasks.model.event import Event, Match
from lazarus_tasks.outage import safety
from lazarus_tasks.recognition import insanity
from lazarus_tasks.recognition.fingerprint import fingerprint, gist
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import (
    BadEvent,
    Particulars,
    read_event,
    read_particulars,
    read_signal,
    split_particulars,
)
from lazarus_tasks.sources.matching import Matcher
from lazarus_tasks.sources.storms import Storms

_CACHED_EVENTS = 2048
_CACHED_SIZE = 8192
_NAMES = ("component", "instance", "environment")
K = TypeVar("K")
V = TypeVar("V")


class Oversized(BadEvent):
    pass


@dataclass(slots=True, eq=False)
class _Common:
    """All of a report but its message, ids and time: what the repeats of a fault have in common."""

    as_sent: Event
    redacted: dict[str, Any]
    reporter: Reporter
    hint: str
    # Stands for whoever sent it: an id is a repeat only from the same sender.
    sender: str
    targets: dict[ErrorType, str | None] = field(default_factory=dict)
    # Its context and tags, redacted once a sample needs them.
    details: dict[str, Any] | None = None
    # Otherwise it may be large, and nothing may keep it in memory.
    is_cached: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Fault:
    """What all reports share that differ only in their particulars, and not in their gist."""

    key: str
    priority: Priority
    target: str | None
    # Its particulars are some other report's, and its context and tags are not redacted.
    event: Event
    common: _Common

    @property
    def declared(self) -> bool:
        return self.common.as_sent.type is not ErrorType.UNKNOWN


class Understood(NamedTuple):
    """One report, with its message and trace redacted. The rest is redacted only for a sample."""

    fault: Fault
    match: Match | None
    particulars: Particulars


class Intake:
    """Understands reports under one configuration."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.storms = Storms()
        self._matcher = Matcher(settings)
        self._patterns = settings.security.patterns
        self._known: dict[bytes, Understood | None] = {}
        self._commons: dict[bytes, _Common] = {}
        self._verdicts: dict[tuple[_Common, str], Understood | None] = {}
        self._faults: dict[tuple[_Common, str | None, str], Fault] = {}
        self._clean_name = lru_cache(maxsize=4096)(self.clean)

    @cached_property
    def library(self) -> Library:
        """Takes megabytes, which a process that only redacts is spared."""
        return Library(self.settings.signatures, self.settings.ingestion.ignore)

    def clean(self, value: Any) -> Any:
        return redact(value, self._patterns)

    def understand(self, raw: Any, now: datetime, target: str | None = None) -> Understood | None:
        """None for a report that is to be ignored. Only Lazarus's own probes name their target."""
        text = _dump(raw)
        if target is None and text in self._known:
            return self._known[text]
        if len(text) > (limit := self.settings.ingestion.max_error_size):
            raise Oversized(
                f"event: is {len(text):,} bytes, over the limit of {limit:,} "
                "(ingestion.maxErrorSize); shorten its trace or context"
            )
        if target or len(text) > _CACHED_SIZE or not (split := split_particulars(raw)):
            event = read_event(raw, now, self.settings.ingestion.enums)
            particulars = (event.id, event.message, event.occurred_at, event.correlation_id)
            return self._work_out(self._common_to(event, target), Particulars(*particulars), target)
        return _remember(self._known, text, self._understand_repeat(raw, *split, now))

    def sample(self, report: Understood, event_id: str, received: datetime) -> Event:
        """The event as it may be stored: redacted throughout."""
        own = {**report.particulars._asdict(), "id": event_id, "timestamp": received}
        return _changed(report.fault.event, own | self.details(report))

    def details(self, report: Understood) -> dict[str, Any]:
        """Its context and tags, redacted."""
        event, common = report.fault.event, report.fault.common
        if common.details is None:
            common.details = {"context": self.clean(event.context), "tags": self.clean(event.tags)}
        return common.details

    def signal(self, raw: Any, now: datetime) -> RoutedSignal:
        signal = read_signal(raw, now)
        target = self._matcher.select(signal)
        kept = {k: str(v)[:100] for k, v in signal.context.items() if k in ("agentName", "taskId")}
        signal.context, signal.fingerprint = self.clean(kept), _hashed(signal.fingerprint)
        for name in _NAMES:
            setattr(signal, name, self._clean_name(getattr(signal, name)))
        return RoutedSignal(signal=signal, target=target)

    def _understand_repeat(
        self, raw: Any, fields: dict[str, Any], rest: dict[str, Any], now: datetime
    ) -> Understood | None:
        own = read_particulars(fields)
        if (common := self._commons.get(text := _dump(rest))) is None:
            event = read_event(raw, now, self.settings.ingestion.enums)
            common = _remember(self._commons, text, self._common_to(event, None))
            common.is_cached = True
        if (said := (common, own.message)) not in self._verdicts:
            return _remember(self._verdicts, said, self._work_out(common, own, None))
        if (known := self._verdicts[said]) is None:
            return None
        return Understood(known.fault, known.match, self._cleaned(own, known.particulars.message))

    def _cleaned(self, own: Particulars, message: str) -> Particulars:
        related = own.correlation_id
        return Particulars(own.id, message, own.occurred_at, related and self._clean_name(related))

    def _common_to(self, event: Event, target: str | None) -> _Common:
        clean = self._clean_name
        redacted = {name: (text := getattr(event, name)) and clean(text) for name in _NAMES}
        redacted["stack_trace"] = event.stack_trace and self.clean(event.stack_trace)
        agent, task = event.detail("agentName")[:100], insanity.task_of(event.context)
        reporter = (redacted["instance"], agent and clean(agent), task and clean(task))
        hint = event.fingerprint if target else _hashed(event.fingerprint)
        sender = _hashed(repr([redacted[name] for name in _NAMES]))[:12]
        return _Common(event, redacted, reporter, hint, sender)

    def _work_out(self, common: _Common, own: Particulars, target: str | None) -> Understood | None:
        message, stack = redact(own.message, self._patterns), common.redacted["stack_trace"]
        if self.library.ignores(message, stack):
            return None
        match = self.library.match(message, stack)
        if match and common.as_sent.type not in (match.type, ErrorType.UNKNOWN):
            match = None
        alike = (common, match.signature if match else None, gist(message))
        if (fault := self._faults.get(alike)) is None:
            fault = self._place(common, message, match, target)
            if common.is_cached:
                _remember(self._faults, alike, fault)
        return Understood(fault, match, self._cleaned(own, message))

    def _place(
        self, common: _Common, message: str, match: Match | None, target: str | None
    ) -> Fault:
        kind = match.type if match else common.as_sent.type
        event = _changed(common.as_sent, {**common.redacted, "message": message, "type": kind})
        if not (target or kind in common.targets):
            common.targets[kind] = self._matcher.select(_changed(common.as_sent, {"type": kind}))
        target = target or common.targets[kind]
        event.fingerprint = fingerprint(event, self.settings.ingestion.fingerprint_fields)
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
        key = _hashed(repr((event.fingerprint, scope)))
        return Fault(key, safety.priority(severity), target, event, common)


def _hashed(text: str) -> str:
    return text and hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def _remember(cache: dict[K, V], key: K, value: V) -> V:
    if len(cache) >= _CACHED_EVENTS:
        cache.clear()
    cache[key] = value
    return value


def _changed(event: Event, fields: dict[str, Any]) -> Event:
    """`model_copy(update=fields)`, less its bookkeeping."""
    copy = event.__copy__()
    copy.__dict__.update(fields)
    return copy


def _dump(raw: Any) -> bytes:
    try:
        return orjson.dumps(raw)
    except TypeError:
        pass
    try:
        return json.dumps(raw, default=str).encode()
    except (RecursionError, TypeError, ValueError):
        raise BadEvent("event: is nested too deeply, or holds a huge number; simplify it") from None

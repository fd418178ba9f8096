"""From raw reports to redacted, typed groups. Repeats are folded before the costly work."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import orjson

from lazarus_tasks.model.batch import MAX_REPORTERS, Group, Reporter, RoutedSignal
from lazarus_tasks.model.event import Event, Match
from lazarus_tasks.model.words import ErrorType, Priority, Severity
from lazarus_tasks.rules import insanity, safety
from lazarus_tasks.rules.fingerprint import fingerprint
from lazarus_tasks.rules.matching import Matcher
from lazarus_tasks.rules.redaction import redact
from lazarus_tasks.rules.signatures import Library
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.events import (
    BadEvent,
    read_event,
    read_particulars,
    read_signal,
    split_particulars,
)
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
    targets: dict[ErrorType, str | None] = field(default_factory=dict)
    # Its context and tags, redacted once a sample needs them.
    details: dict[str, Any] | None = None


class Understood(NamedTuple):
    """One report, with its message and trace redacted. The rest is redacted only for a sample."""

    event: Event
    key: str
    target: str | None
    match: Match | None
    declared: bool
    hint: str
    priority: Priority
    reporter: Reporter
    common: _Common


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
        self.storms = Storms()
        self._matcher = Matcher(settings)
        self._patterns = settings.security.patterns
        self._known: dict[bytes, Understood | None] = {}
        self._commons: dict[bytes, _Common] = {}
        self._verdicts: dict[tuple[_Common, str], Understood | None] = {}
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
            return self._work_out(self._common_to(event, target), {}, target)
        return _remember(self._known, text, self._understand_repeat(raw, *split, now))

    def sample(self, understood: Understood, event_id: str, received: datetime) -> Event:
        """The event as it may be stored: redacted throughout."""
        event, common = understood.event, understood.common
        if common.details is None:
            common.details = {"context": self.clean(event.context), "tags": self.clean(event.tags)}
        return _changed(event, {"id": event_id, "timestamp": received, **common.details})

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
        """Does only the work that what is new in this report calls for."""
        particulars = read_particulars(fields)
        if (common := self._commons.get(text := _dump(rest))) is None:
            event = read_event(raw, now, self.settings.ingestion.enums)
            common = _remember(self._commons, text, self._common_to(event, None))
        if (said := (common, particulars["message"])) not in self._verdicts:
            return _remember(self._verdicts, said, self._work_out(common, particulars, None))
        if (known := self._verdicts[said]) is None:
            return None
        related = particulars["correlation_id"]
        particulars["message"] = known.event.message
        particulars["correlation_id"] = related and self._clean_name(related)
        return Understood(_changed(known.event, particulars), *known[1:])

    def _common_to(self, event: Event, target: str | None) -> _Common:
        clean = self._clean_name
        redacted = {name: (text := getattr(event, name)) and clean(text) for name in _NAMES}
        redacted["stack_trace"] = event.stack_trace and self.clean(event.stack_trace)
        agent, task = event.detail("agentName")[:100], insanity.task_of(event.context)
        reporter = (redacted["instance"], agent and clean(agent), task and clean(task))
        hint = event.fingerprint if target else _hashed(event.fingerprint)
        return _Common(event, redacted, reporter, hint)

    def _work_out(
        self, common: _Common, particulars: dict[str, Any], target: str | None
    ) -> Understood | None:
        ingestion = self.settings.ingestion
        event = _changed(common.as_sent, common.redacted | particulars)
        # Written past pydantic's attribute hook, which costs more than the rest in a storm.
        fields, stack, related = event.__dict__, event.stack_trace, event.correlation_id
        fields["message"] = message = self.clean(event.message)
        if ingestion.ignore and self.library.ignores(message, stack):
            return None
        declared = event.type is not ErrorType.UNKNOWN
        match = self.library.match(message, stack)
        if match and declared and match.type is not event.type:
            match = None
        fields["type"] = kind = match.type if match else event.type
        if not (target or kind in common.targets):
            common.targets[kind] = self._matcher.select(_changed(common.as_sent, {"type": kind}))
        target = target or common.targets[kind]
        fields["correlation_id"] = related and self._clean_name(related)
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
        key, priority = _hashed(repr((event.fingerprint, scope))), safety.priority(severity)
        return Understood(
            event, key, target, match, declared, common.hint, priority, common.reporter, common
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
            name = self._intake.storms.see((report.key, report.priority), now)
            pile = _Pile(report, report.event.id or name, now, now, report.event.occurred_at)
            self._piles[report.key, report.priority] = pile
        if sender_id := report.event.id:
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

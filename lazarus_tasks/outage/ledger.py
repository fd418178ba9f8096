"""The incidents that one pass of decisions reads and changes, before any of them is saved."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import Protocol

from lazarus_tasks.model.enums import IncidentStatus
from lazarus_tasks.model.incident import Entry, Incident
from lazarus_tasks.model.outage import Obstacle, Reason

_WITHOUT_REMEDY = " without remedy"


class By(StrEnum):
    """The ways in which one incident finds others."""

    CLAIM = auto()
    LEAD = auto()
    # Open, on this target, and in no outage.
    LOOSE = auto()
    PAGED = auto()
    # Open, with no target, and paged for: see `flood_of`.
    FLOOD = auto()
    DECIDED = auto()
    DEPENDENCY = auto()
    # Leads that are for one subject, such as an agent's task.
    BURST = auto()
    ONSET = auto()
    WAVE = auto()
    WAVE_WAITING = auto()
    WAVE_TRYING = auto()
    WAVE_FAILED = auto()
    WAVE_CURED = auto()


def subject_claim(target: str, subject: str) -> str:
    return f"{target}\n{subject}" if subject else target


def is_for_subject(incident: Incident) -> bool:
    return "\n" in (incident.claim or "")


def handed_over_claim(target: str, kind: str = "") -> str:
    return f"{target}{_WITHOUT_REMEDY}{kind and f' for {kind}'}"


def is_handed_over(lead: Incident) -> bool:
    """It only gathers errors for one page. A ladder that their type has is not meant for them."""
    return (lead.claim or "").startswith(f"{lead.target}{_WITHOUT_REMEDY}")


def flood_of(incident: Incident, paged_at: datetime) -> str:
    """The same for the errors of one type and sender that page in one minute of the clock."""
    minute = int(paged_at.timestamp() // 60)
    return f"{minute} {incident.type} {incident.event.environment} {incident.component}"


def lookups_of(incident: Incident) -> set[str]:
    """An incident that has ended has hardly any, so the index stays small."""
    found: dict[By, str | None] = {By.CLAIM: incident.claim}
    if not incident.superseded:
        found[By.LEAD] = incident.lead_id
    if incident.paged_at:
        found[By.PAGED] = incident.outage_id
    if incident.decision:
        found[By.DECIDED] = incident.target
    if incident.is_open:
        found[By.DEPENDENCY] = incident.waits_for
        # A reminder sets `paged_at` too, and so does a page that was muted.
        is_first_page = incident.page_sent and not incident.reminders
        if incident.paged_at and is_first_page and not incident.target:
            found[By.FLOOD] = flood_of(incident, incident.paged_at)
        if not (incident.claim or incident.lead_id or incident.actions):
            found[By.LOOSE] = incident.target and incident.target.partition("/")[0]
    if is_for_subject(incident):
        found[By.BURST] = incident.target
    if wave := incident.wave:
        found |= {By.WAVE: wave.id, By.ONSET: incident.claim and wave.key}
        if part := _part_in_wave(incident, wave.has_turn):
            found[part] = wave.id
    return {f"{way}:{value}" for way, value in found.items() if value}


def _part_in_wave(incident: Incident, has_turn: bool) -> By | None:
    if not has_turn:
        waits = incident.is_open and not (incident.live_remedy or incident.waits_for)
        return By.WAVE_WAITING if waits and incident.status is IncidentStatus.ACK else None
    if (remedy := incident.live_remedy) and remedy.obstacle is Obstacle.HOLD:
        # It would keep its turn from all the others.
        return None
    if incident.reason is Reason.DOUBTED and not any(a.touched for a in incident.actions):
        # Its probe passed and nothing was tried, which says nothing against the remedy.
        return None
    if incident.is_open:
        return By.WAVE_FAILED if incident.status is IncidentStatus.ESCALATED else By.WAVE_TRYING
    return By.WAVE_CURED if incident.resolution == "verified" else None


class Source(Protocol):
    def get(self, incident_id: str) -> Incident | None: ...

    def look_up(self, key: str, limit: int) -> list[Incident]:
        """The newest first."""

    def look_up_all(self, keys: list[str]) -> list[Incident]: ...

    def tally(self, key: str) -> int: ...


@dataclass
class Edit:
    """An incident that is being changed, and a copy of it as it was read. None if it is new."""

    incident: Incident
    before: Incident | None

    @property
    def news(self) -> list[Entry]:
        incident, before = self.incident, self.before
        known = len(before.timeline) + before.dropped_entries if before else 0
        return incident.timeline[known - incident.dropped_entries :]


class Ledger:
    """Look-ups see this pass's own changes, so that 60 new outages in one batch see each other."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._known: dict[str, Incident] = {}
        self._found: dict[tuple[str, int], list[str]] = {}
        self._tallies: dict[str, int] = {}
        self._keys: dict[str, set[str]] = {}
        self._gained: dict[str, set[str]] = defaultdict(set)
        self._lost: dict[str, set[str]] = defaultdict(set)
        self._unindexed: set[str] = set()
        self.edits: dict[str, Edit] = {}

    def adopt(self, incident: Incident) -> Incident:
        """One object for each incident, however it was found."""
        return self._known.setdefault(incident.id, incident)

    def get(self, incident_id: str) -> Incident | None:
        found = self._known.get(incident_id) or self._source.get(incident_id)
        return found and self.adopt(found)

    def lead_of(self, incident: Incident) -> Incident:
        return (incident.lead_id and self.get(incident.lead_id)) or incident

    def edit(self, incident: Incident, *, new: bool = False) -> Incident:
        """Call this before changing an incident."""
        if incident.id not in self.edits:
            self._known[incident.id] = incident
            self._keys[incident.id] = set() if new else lookups_of(incident)
            self.edits[incident.id] = Edit(incident, None if new else _copy(incident))
        self._unindexed.add(incident.id)
        return incident

    def done(self) -> None:
        """The incidents edited so far will not change without another call of `edit`."""
        self._index()
        self._unindexed.clear()

    def find(self, way: By, value: str, limit: int = 1000) -> list[Incident]:
        key = f"{way}:{value}"
        self._index()
        if (key, limit) not in self._found:
            stored = self._source.look_up(key, limit)
            self._found[key, limit] = [self.adopt(incident).id for incident in stored]
        ids = (set(self._found[key, limit]) - self._lost[key]) | self._gained[key]
        return [self._known[each] for each in sorted(ids, reverse=True)[:limit]]

    def prefetch_claims(self, claims: Iterable[str]) -> None:
        """One query for a whole batch."""
        keys = [f"{By.CLAIM}:{claim}" for claim in claims]
        self._found |= {(key, 1): [] for key in keys}
        for lead in self._source.look_up_all(keys) if keys else ():
            self._found[f"{By.CLAIM}:{lead.claim}", 1] = [self.adopt(lead).id]

    def first(self, way: By, value: str) -> Incident | None:
        return next(iter(self.find(way, value, 1)), None)

    def count(self, way: By, value: str) -> int:
        key = f"{way}:{value}"
        self._index()
        if key not in self._tallies:
            self._tallies[key] = self._source.tally(key)
        return self._tallies[key] + len(self._gained[key]) - len(self._lost[key])

    def in_order(self) -> list[list[Edit]]:
        """To be saved in turn: who gives up a claim, who holds one, and then the others."""
        tiers: list[list[Edit]] = [[], [], []]
        for edit in self.edits.values():
            claim, had = edit.incident.claim, edit.before and edit.before.claim
            tiers[0 if had and had != claim else 1 if claim else 2].append(edit)
        return [tier for tier in tiers if tier]

    def _index(self) -> None:
        for incident_id in self._unindexed:
            was, now = self._keys[incident_id], lookups_of(self._known[incident_id])
            _shift(incident_id, now - was, self._lost, self._gained)
            _shift(incident_id, was - now, self._gained, self._lost)
            self._keys[incident_id] = now


def _shift(
    name: str, keys: Iterable[str], out_of: dict[str, set[str]], into: dict[str, set[str]]
) -> None:
    for key in keys:
        if name in out_of[key]:
            out_of[key].remove(name)
        else:
            into[key].add(name)


def _copy(incident: Incident) -> Incident:
    """Deep enough to tell later what has changed."""
    parts = {
        "actions": [action.model_copy() for action in incident.actions],
        "timeline": list(incident.timeline),
        "halts": list(incident.halts),
        "wave": incident.wave and incident.wave.model_copy(),
    }
    return incident.model_copy(update=parts)

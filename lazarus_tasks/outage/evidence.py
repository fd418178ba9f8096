"""Is it there, and is it healed? A check answers for what it sees, and errors for the rest."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from lazarus_tasks.model.batch import Group
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import PROBE_HINT as PROBE_HINT
from lazarus_tasks.model.outage import Lateness, Symptom
from lazarus_tasks.model.target import LatestProbe
from lazarus_tasks.outage import heartbeats
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import streaks
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

# Marks Lazarus's own findings. Senders' hints are hashed, so none can pass for one.
OWN = "lazarus:"
# Reports can be in flight for this long.
IN_FLIGHT = timedelta(seconds=10)
# A sender whose clock is further off than this is treated as having given no time.
_USABLE_SKEW = timedelta(seconds=60)
_FRESH = timedelta(seconds=3)
_SHORTEST_SILENCE, _LONGEST_SILENCE = timedelta(seconds=5), timedelta(minutes=5)
# Errors that come at random leave five times their mean gap empty less than once in a hundred.
_GAPS = 5
_ENOUGH_FOR_A_RATE, _BURST = 3, timedelta(seconds=1)
_SOONEST_LOOK, _LATEST_LOOK = timedelta(seconds=2), timedelta(seconds=60)
# They are reported once, and silence does not undo them.
_DONE_FOR_GOOD = (ErrorType.DATA_LOSS, ErrorType.JOB_MISSED)


class Seen(Enum):
    """What a check says of one fault."""

    PRESENT = auto()
    GONE = auto()
    # The probe passes, but cannot see this fault.
    BLIND = auto()
    CANNOT_TELL = auto()


@dataclass(frozen=True)
class Sighting:
    """Some reports of one incident."""

    count: int
    first: datetime
    last: datetime
    # When the last of them happened, on Lazarus's clock, if its sender says so credibly.
    occurred: datetime | None = None

    def lateness(self, moment: datetime) -> Lateness:
        if self.last <= moment or (self.occurred and self.occurred <= moment):
            return Lateness.STALE
        surely = self.occurred is not None or self.last - moment > IN_FLIGHT
        return Lateness.AFTER_THE_HEAL if surely else Lateness.MAYBE_IN_FLIGHT


def sighting(incident: Incident, group: Group, count: int) -> Sighting:
    first = incident.event
    lag = first.timestamp - (first.occurred_at or first.timestamp)
    occurred = group.last_occurred if abs(lag) < _USABLE_SKEW else None
    # A short lag is the report's own journey, and no sign of a slow clock.
    skew = timedelta(0) if timedelta(0) <= lag <= IN_FLIGHT else lag
    began = min(group.event.timestamp, group.last_received)
    return Sighting(count, began, group.last_received, occurred and occurred + skew)


def so_far(incident: Incident) -> Sighting:
    if streak := incident.streak:
        return Sighting(streak.count, streak.since, incident.last_seen)
    return Sighting(incident.count, incident.first_seen, incident.last_seen)


def add(symptom: Symptom, seen: Sighting) -> None:
    """Reports from before the last remedy are no evidence."""
    lateness = seen.lateness(symptom.cleared_at) if symptom.cleared_at else None
    if lateness is not Lateness.STALE:
        symptom.last_seen = max(symptom.last_seen, min(seen.occurred or seen.last, seen.last))
    if lateness in (None, Lateness.AFTER_THE_HEAL):
        if not symptom.count:
            symptom.since = max(seen.first, symptom.cleared_at or seen.first)
        symptom.count += seen.count


def clear(symptom: Symptom, now: datetime) -> None:
    symptom.count, symptom.cleared_at = 0, now


def is_blip(settings: Settings, target: Target | None, symptom: Symptom) -> bool:
    """Whether such errors also come and go by themselves."""
    probed = target is not None and symptom.type is target.outage_type()
    if probed or symptom.hint.startswith(OWN) or symptom.resolved_by_sender:
        return False
    return bool(streaks.lasts(settings, symptom.type))


def remains(settings: Settings, target: Target | None, symptom: Symptom) -> bool:
    """After a remedy, an error that can be a blip must come back more than once."""
    again = symptom.cleared_at is not None and is_blip(settings, target, symptom)
    return symptom.count >= (streaks.REPORTS if again else 1)


def is_outage(target: Target | None, symptom: Symptom) -> bool:
    """Whether the target's probe answers for this symptom."""
    if target is None or not target.can_probe() or symptom.hint == heartbeats.HINT:
        return False
    own_check = symptom.hint.startswith(OWN) and symptom.hint != PROBE_HINT
    return symptom.type is target.outage_type() and not own_check


def gap(symptom: Symptom) -> timedelta | None:
    """The mean time between its reports. One report, or one burst, has no rate."""
    span = symptom.last_seen - symptom.since
    if symptom.count < _ENOUGH_FOR_A_RATE or span < _BURST:
        return None
    return span / (symptom.count - 1)


def has_stopped(symptom: Symptom, now: datetime) -> bool:
    usual = gap(symptom)
    return usual is not None and now - symptom.last_seen > max(IN_FLIGHT, _GAPS * usual)


def silence_needed(symptom: Symptom, applied_at: datetime) -> timedelta | None:
    """How long the errors must stay away to prove a remedy. None if no silence could."""
    if (usual := gap(symptom)) is None or has_stopped(symptom, applied_at):
        return None
    needed = max(_GAPS * usual, _SHORTEST_SILENCE)
    return needed if needed <= _LONGEST_SILENCE else None


def is_fresh(probe: LatestProbe, now: datetime) -> bool:
    return now - probe.at <= _FRESH


def fresh_probe(name: str, inputs: Inputs, after: datetime) -> LatestProbe | None:
    """A reading of this moment. If there is none, one is asked for."""
    probe = inputs.latest_probe(name)
    if probe and probe.at >= after and is_fresh(probe, inputs.now):
        return probe
    inputs.wanted_probes.add(name)
    return None


def keeps_waiting(incident: Incident, inputs: Inputs, patience: timedelta = IN_FLIGHT) -> bool:
    """Have the incident looked at again shortly. False once it has waited for long enough."""
    now = inputs.now
    incident.asked_at = asked = incident.asked_at or now
    if now - asked >= patience:
        return False
    incident.review_at = now
    return True


def is_still_there(incident: Incident, inputs: Inputs) -> bool:
    """For a page that a hold kept back. If this cannot be told yet, it is asked again."""
    target, now = inputs.settings.target(incident.target), inputs.now
    left = [s for s in incident.symptoms if s.count] or [incident.symptom]
    if incident.target and any(is_outage(target, symptom) for symptom in left):
        probe = fresh_probe(incident.target, inputs, incident.asked_at or now)
        if probe is None and keeps_waiting(incident, inputs):
            return False
        incident.asked_at = None
        if probe is None or probe.down is not False:
            return True
        left = [symptom for symptom in left if not is_outage(target, symptom)]
    recent = now - last_error(incident) <= inputs.settings.detection.relapse_window
    return any(recent or s.resolved_by_sender or s.type in _DONE_FOR_GOOD for s in left)


def last_error(incident: Incident) -> datetime:
    return max([incident.last_seen, *(symptom.last_seen for symptom in incident.symptoms)])


def next_look(incident: Incident, now: datetime) -> datetime:
    """For what a change elsewhere normally wakes: this only covers a wake-up that was lost."""
    return now + min(max(2 * (now - incident.first_seen), _SOONEST_LOOK), _LATEST_LOOK)

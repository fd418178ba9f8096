"""Which release is live, and whether a fault began with it."""

import hashlib
from datetime import datetime, timedelta

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Symptom
from lazarus_tasks.model.target import Release, TargetState
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.recognition import streaks
from lazarus_tasks.settings.target import Target

# Later than this, a fault is no longer put down to the release.
NEW_FOR = timedelta(minutes=15)
_LASTS = timedelta(seconds=10)
_KEPT = 5
# Saves a write at each look. The change itself is dated by the watcher's own last look.
_NOTED_EVERY = timedelta(minutes=1)


def observe(
    state: TargetState, name: str, well: bool, bad: bool, now: datetime, last_look: datetime | None
) -> None:
    live = state.releases[-1] if state.releases else None
    if live and live.name == name:
        live.well, live.bad = live.well or well, bad
        live.last_seen = now if now - live.last_seen >= _NOTED_EVERY else live.last_seen
        return
    after = max(live.last_seen, last_look or live.last_seen) if live else now
    earlier = state.releases[-2] if len(state.releases) > 1 else None
    release = Release(name=name, after=after, since=now, last_seen=now, well=well and not live)
    if live and earlier and earlier.name == name:
        release.restored = True
    state.releases = [*state.releases, release][-_KEPT:]


def suspected(incident: Incident, inputs: Inputs) -> tuple[Release, Release] | None:
    """The live release and the one before, if the fault began with the one and spared the other."""
    known = inputs.target_state(incident.target).releases if incident.target else []
    if len(known) < 2:
        return None
    good, live = known[-2:]
    began_with_it = live.after <= incident.first_seen <= live.since + NEW_FOR
    had_it_too = (
        incident.seen_before is not None and good.since <= incident.seen_before < live.after
    )
    if began_with_it and good.well and not (good.bad or live.restored or had_it_too):
        return live, good
    return None


def has_lasted(incident: Incident) -> bool:
    """Any deploy may cost a few errors, and any release has a few in the course of hours."""
    span = incident.last_seen - incident.first_seen
    return incident.count >= streaks.REPORTS and _LASTS <= span <= NEW_FOR


def seen_before(previous: Incident, inputs: Inputs) -> datetime | None:
    """An old error may close with the outage of a deploy, and is still no fault of the release."""
    known = inputs.target_state(previous.target).releases if previous.target else []
    if len(known) < 2 or not known[-1].after <= previous.last_seen <= known[-1].since + NEW_FOR:
        return previous.last_seen
    good, live = known[-2:]
    spans_both = previous.first_seen < live.after
    return max(previous.first_seen, good.since) if spans_both else previous.seen_before


def grounds(lead: Incident, symptom: Symptom) -> Symptom:
    """For a release that is blamed for another symptom, that one. Its reports count there."""
    if symptom.type is not ErrorType.BAD_RELEASE:
        return symptom
    others = (s for s in lead.symptoms if s.type is not ErrorType.BAD_RELEASE)
    return next((s for s in others if s.incident_id == symptom.incident_id), symptom)


def claim_of(target: Target) -> str:
    """Targets that declare the same commands run one release, and it is rolled back once."""
    shared = (
        (target.release, target.host, target.cwd, target.env) if target.release else target.name
    )
    return f"release {hashlib.sha256(repr(shared).encode()).hexdigest()[:16]}"


def parameters(incident: Incident, inputs: Inputs) -> dict[str, str] | None:
    """For the rollback. None if it would not be one step back, to a release that was well."""
    known = inputs.target_state(incident.target).releases if incident.target else []
    if len(known) < 2 or known[-1].restored or known[-2].bad or not known[-2].well:
        return None
    return {"release": known[-2].name, "from": known[-1].name}


def describe(live: Release, good: Release) -> str:
    return f"It began with the release {live.name}, and {good.name} before it was well"

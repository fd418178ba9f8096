"""Classify: count each group on its incident, and plan the remedy."""

from functools import partial

from lazarus_tasks.model.batch import Finding, Group, RoutedSignal
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.words import SignalType
from lazarus_tasks.rules import heartbeats, reports
from lazarus_tasks.rules.world import World
from lazarus_tasks.stages.base import Edit, Nudge, Services, change, save
from lazarus_tasks.store.batches import Taken


def classify(services: Services, taken: Taken, following: str) -> list[Nudge]:
    batch, store = taken.batch(), services.store
    nudges = _count(services, batch.groups)
    latest = (
        store.incidents.latest([found.key for found in batch.findings]) if batch.findings else {}
    )
    for finding in batch.findings:
        if incident := latest.get(finding.key):
            nudges += change(services, incident.id, partial(_apply, finding)).nudges
    beats = {
        routed.target: routed.signal.timestamp
        for routed in batch.signals
        if routed.target
        and routed.signal.type is not SignalType.RECOVERED
        and _is_listened_for(services, routed.target)
    }
    if beats:
        store.presence.note_heartbeats(beats)
    for routed in batch.signals:
        if routed.signal.type is SignalType.RECOVERED:
            nudges += _recover(services, routed)
    store.batches.delete(taken.id)
    return nudges


def _is_listened_for(services: Services, name: str) -> bool:
    """Only the watcher of heartbeats forgets an instance again."""
    target = services.settings.target(name)
    return target is not None and bool(target.heartbeat or not target.each)


def _count(services: Services, groups: list[Group]) -> list[Nudge]:
    """A pass that loses a race is repeated whole: what it did save is not counted again."""
    nudges: list[Nudge] = []
    while groups:
        latest = services.store.incidents.latest([group.key for group in groups])
        world, edits, again = services.world(), [], []
        for group in groups:
            known = latest.get(group.key)
            before = Edit.of(known) if known else None
            was = (known.count, known.superseded) if known else None
            incident = reports.receive(known, group, world)
            if before is None or incident is not known:
                edits.append(Edit(incident))
            elif (incident.count, incident.superseded) != was:
                edits.append(before)
                again += [group] if incident.superseded else []
        saved, more = save(services, edits, world)
        nudges += more
        groups = again if saved else groups
    return nudges


def _apply(finding: Finding, incident: Incident, world: World) -> None:
    reports.apply_finding(incident, finding, world)


def _recover(services: Services, routed: RoutedSignal) -> list[Nudge]:
    signal, incidents = routed.signal, services.store.incidents
    target = services.settings.target(routed.target)
    if not routed.probed:
        why = "Its sender says that it has recovered"
        named = signal.fingerprint
        found = incidents.open_with(hint=named, component=signal.component) if named else []
    else:
        why = f"It has recovered: {signal.context['evidence']}"
        # A green probe vouches for the whole outage; a heartbeat only for its own silence.
        found = [
            incident
            for incident in incidents.open_with(target=routed.target)
            if incident.hint == signal.fingerprint
            or (
                signal.fingerprint == reports.PROBE_HINT
                and incident.hint != heartbeats.HINT
                and target
                and incident.type is target.outage_type()
            )
        ]

    def recover(incident: Incident, world: World) -> None:
        reports.recover(incident, why, signal.timestamp, world)

    return [nudge for incident in found for nudge in change(services, incident, recover).nudges]

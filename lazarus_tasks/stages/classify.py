"""Classify: count each group on its incident, and plan the remedy."""

from functools import partial

from lazarus_tasks.model.batch import Finding, Group, RoutedSignal
from lazarus_tasks.model.enums import SignalType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import heartbeats, reports
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Edit, Services, Wakeup, change, save
from lazarus_tasks.store.batches import Taken


def classify(services: Services, taken: Taken, following: str) -> list[Wakeup]:
    batch, store = taken.batch(), services.store
    wakeups = _count(services, batch.groups)
    latest = (
        store.incidents.latest([found.key for found in batch.findings]) if batch.findings else {}
    )
    for finding in batch.findings:
        if incident := latest.get(finding.key):
            wakeups += change(services, incident.id, partial(_apply, finding)).wakeups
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
            wakeups += _recover(services, routed)
    store.batches.delete(taken.id)
    return wakeups


def _is_listened_for(services: Services, name: str) -> bool:
    """Only the watcher of heartbeats forgets an instance again."""
    target = services.settings.target(name)
    return target is not None and bool(target.heartbeat or not target.each)


def _count(services: Services, groups: list[Group]) -> list[Wakeup]:
    """A pass that loses a race is repeated whole: what it did save is not counted again."""
    wakeups: list[Wakeup] = []
    while groups:
        latest = services.store.incidents.latest([group.key for group in groups])
        inputs, edits, again = services.inputs(), [], []
        for group in groups:
            known = latest.get(group.key)
            before = Edit.of(known) if known else None
            was = (known.count, known.superseded) if known else None
            incident = reports.receive(known, group, inputs)
            if before is None or incident is not known:
                edits.append(Edit(incident))
            elif (incident.count, incident.superseded) != was:
                edits.append(before)
                again += [group] if incident.superseded else []
        saved, more = save(services, edits, inputs)
        wakeups += more
        groups = again if saved else groups
    return wakeups


def _apply(finding: Finding, incident: Incident, inputs: Inputs) -> None:
    reports.apply_finding(incident, finding, inputs)


def _recover(services: Services, routed: RoutedSignal) -> list[Wakeup]:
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

    def recover(incident: Incident, inputs: Inputs) -> None:
        reports.recover(incident, why, signal.timestamp, inputs)

    return [wakeup for incident in found for wakeup in change(services, incident, recover).wakeups]

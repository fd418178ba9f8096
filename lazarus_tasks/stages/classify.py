"""Classify: count each group on its incident, find its outage, and plan the remedy."""

import math
from collections import deque
from functools import partial

from lazarus_tasks.model.batch import Finding, Group, RoutedSignal
from lazarus_tasks.model.enums import SignalType
from lazarus_tasks.outage import evidence, rechecks, reports
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.changes import decide, save
from lazarus_tasks.store.batches import Taken

_LEADS = {"claim": {"$ne": None}}
_PARTS = 8


def classify(services: Services, taken: Taken, following: str) -> list[Wakeup]:
    batch, store = taken.batch(), services.store
    services.prepare()
    wakeups = _count_all(services, batch.groups)
    if batch.findings:
        wakeups += decide(services, partial(_apply, services, batch.findings))[1]
    beats = {
        routed.target: routed.signal.timestamp
        for routed in batch.signals
        if routed.target
        and routed.signal.type is not SignalType.RECOVERED
        and _is_listened_for(services, routed.target)
    }
    if beats:
        store.presence.note_heartbeats(beats)
    if recovered := [each for each in batch.signals if each.signal.type is SignalType.RECOVERED]:
        wakeups += decide(services, partial(_recover, services, recovered))[1]
    store.batches.delete(taken.id)
    return wakeups


def _is_listened_for(services: Services, name: str) -> bool:
    """Only the watcher of heartbeats forgets an instance again."""
    target = services.settings.target(name)
    return target is not None and bool(target.heartbeat or not target.each)


def _count_all(services: Services, groups: list[Group]) -> list[Wakeup]:
    """A pass that loses a race is repeated, and what it did save is not counted again.

    It is repeated in smaller parts. A long pass could lose for ever to a heal worker that writes
    the outage's lead several times a second.
    """
    # The probe's own report first, so that it leads an outage that begins in this batch.
    ordered = sorted(groups, key=lambda g: (not g.halts, not g.hint.startswith(evidence.OWN)))
    waiting, wakeups = deque([ordered]), []
    while waiting:
        if not (part := waiting.popleft()):
            continue
        inputs = services.inputs({group.target for group in part if group.target})
        again = _count(services, part, inputs)
        saved, more = save(services, inputs)
        wakeups += more
        size = math.ceil(len(part) / _PARTS)
        parts = [again] if saved else [part[at : at + size] for at in range(0, len(part), size)]
        waiting.extendleft(reversed(parts))
    return wakeups


def _count(services: Services, groups: list[Group], inputs: Inputs) -> list[Group]:
    """Returns those whose incident has just been superseded, and which need a new one."""
    stored = services.store.incidents.latest([group.key for group in groups])
    latest = {key: inputs.incidents.adopt(incident) for key, incident in stored.items()}
    again = []
    for group in groups:
        known = latest.get(group.key)
        was_current = known is not None and not known.superseded
        if reports.receive(known, group, inputs).superseded and was_current:
            again.append(group)
    return again


def _apply(services: Services, findings: list[Finding], inputs: Inputs) -> None:
    latest = services.store.incidents.latest([finding.key for finding in findings])
    for finding in findings:
        if incident := latest.get(finding.key):
            reports.apply_finding(inputs.incidents.adopt(incident), finding, inputs)


def _recover(services: Services, recovered: list[RoutedSignal], inputs: Inputs) -> None:
    incidents = services.store.incidents
    for routed in recovered:
        signal = routed.signal
        if routed.probed:
            found = incidents.open_with(
                target=routed.target, **{"$or": [_LEADS, {"hint": signal.fingerprint}]}
            )
        elif signal.fingerprint:
            found = incidents.open_with(hint=signal.fingerprint, component=signal.component)
        else:
            continue
        for incident in found:
            rechecks.hear_recovery(inputs.incidents.adopt(incident), routed, inputs)

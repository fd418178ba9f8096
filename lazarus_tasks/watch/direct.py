"""The outlet of a process that has Redis and MongoDB."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import culprit, guards, heartbeats, releases
from lazarus_tasks.outage.evidence import PROBE_HINT
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import Selected
from lazarus_tasks.settings.target import Target
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch.outlet import Downtime

# Until then, the probe may still be answered by the release before.
_TAKES_OVER = timedelta(seconds=5)
# A younger outage may be the next deploy's own.
_ILL_AFTER = timedelta(seconds=60)
# Tasks fail a little before anybody notices the outage, and until just after its end.
_BEFORE, _AFTER = timedelta(seconds=5), timedelta(seconds=2)
_DOWNTIMES_OF = timedelta(days=1)


class Direct:
    errors: tuple[type[Exception], ...] = STORE_ERRORS

    def __init__(self, services: Services, publish: Callable[[list[Wakeup]], None]) -> None:
        self._services, self._publish = services, publish
        self.host, self.home = services.host, services.home

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def written(self) -> Settings:
        return self._services.live.get()

    def clean(self, text: str) -> str:
        return str(self._services.intake.clean(text))

    def report(self, target: Target, name: str, event: dict[str, Any]) -> None:
        self._publish(ingest.report_target(self._services, target, name, event))

    def recover(self, name: str, hint: str, evidence: str, at: datetime) -> None:
        self._publish(ingest.report_recovery(self._services, name, hint, evidence, at))

    def note_limits(self, name: str, facts: dict[str, Any]) -> None:
        self._services.store.presence.note_limits(name, facts)

    def note_probes(self, probes: dict[str, dict[str, Any]]) -> None:
        self._services.store.presence.note_probes(probes)

    def note_release(self, name: str, live: str, passes: bool, last_look: datetime | None) -> bool:
        target, inputs = self.settings.targets[name], self._services.inputs()
        now, known = inputs.now, next(iter(inputs.target_state(name).releases[-1:]), None)
        leads = (culprit.outage_on(claim, inputs) for claim in (name, releases.claim_of(target)))
        ill = [lead for lead in leads if lead and lead.is_open]
        unproven = known is None or (not known.well and now - known.since >= _TAKES_OVER)
        well = unproven and not ill and passes
        bad = known is not None and any(_counts_against(lead, known.after, now) for lead in ill)
        self._services.store.targets.change(
            name, lambda state: releases.observe(state, live, well, bad, now, last_look)
        )
        return not ill and not (known and known.well and known.name == live)

    def is_being_healed(self, name: str) -> bool:
        store = self._services.store
        busy = guards.busy(store.targets.get(name), utcnow())
        return bool(busy or store.incidents.has_remedy_under_way(name))

    def downtimes(self, name: str) -> list[Downtime]:
        needed = self.settings.targets[name].depends_on
        recent = {"target": {"$in": needed}, "lastSeen": {"$gte": utcnow() - _DOWNTIMES_OF}}
        down = {
            "$or": [{"hint": {"$in": [PROBE_HINT, heartbeats.HINT]}}, {"resolution": "verified"}]
        }
        return [self._downtime(i) for i in self._services.store.incidents.find(recent | down, 1000)]

    def has_incident(self, name: str, hint: str) -> bool:
        return bool(self._services.store.incidents.find({"hint": hint, "target": name}, 1))

    def selection(self, rule_key: str) -> list[Selected]:
        return self._services.store.discovered.load([rule_key]).get(rule_key, [])

    def save_selection(self, rule_key: str, selected: list[Selected]) -> None:
        self._services.store.discovered.save(rule_key, selected)

    def _downtime(self, incident: Incident) -> Downtime:
        dependency = self.settings.target(incident.target)
        assert dependency
        noticed = incident.first_seen
        if incident.hint == PROBE_HINT and (since := incident.event.detail("failingSince")):
            noticed = datetime.fromisoformat(since)
        start = noticed - (dependency.watch or timedelta()) - _BEFORE
        end = (
            None if incident.is_open or not incident.resolved_at else incident.resolved_at + _AFTER
        )
        return Downtime(dependency.name, incident.id, start, end)


def _counts_against(lead: Incident, live_since: datetime, now: datetime) -> bool:
    blamed = any(symptom.type is ErrorType.BAD_RELEASE for symptom in lead.symptoms)
    return lead.first_seen >= live_since and (blamed or now - lead.first_seen > _ILL_AFTER)

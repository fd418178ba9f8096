"""Keep track of which release each target runs, and of whether it was well with it."""

from datetime import datetime, timedelta

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.outage import culprit, releases
from lazarus_tasks.stages.base import Services

EVERY = timedelta(seconds=2)
# Until then, the probe may still be answered by the release before.
_TAKES_OVER = timedelta(seconds=5)
# A younger outage may be the next deploy's own.
_ILL_AFTER = timedelta(seconds=60)


class Releases:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._last_look: dict[str, datetime] = {}

    def look(self, target: Healer) -> None:
        services, name, now = self._services, target.name, utcnow()
        state_dir = services.home.target_dir(name)
        if (live := target.current_release(state_dir)) is None:
            return
        inputs = services.inputs()
        known = next(iter(inputs.target_state(name).releases[-1:]), None)
        leads = (culprit.outage_on(claim, inputs) for claim in (name, releases.claim_of(target)))
        ill = [lead for lead in leads if lead and lead.is_open]
        unproven = known is None or (not known.well and now - known.since >= _TAKES_OVER)
        well = unproven and not ill and _passes(target, target.health(state_dir).fault)
        bad = known is not None and any(_counts_against(lead, known.after, now) for lead in ill)
        last_look = self._last_look.get(name)
        services.store.targets.change(
            name, lambda state: releases.observe(state, live, well, bad, now, last_look)
        )
        self._last_look[name] = now


def _passes(target: Healer, fault: Fault) -> bool:
    return fault is Fault.GONE or not target.can_probe()


def _counts_against(lead: Incident, live_since: datetime, now: datetime) -> bool:
    blamed = any(symptom.type is ErrorType.BAD_RELEASE for symptom in lead.symptoms)
    return lead.first_seen >= live_since and (blamed or now - lead.first_seen > _ILL_AFTER)

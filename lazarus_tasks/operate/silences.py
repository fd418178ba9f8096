"""List silences, and begin or end one by hand."""

from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell, ulid, utcnow
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.silence import Silence
from lazarus_tasks.operate.control import Operator
from lazarus_tasks.outage import silences
from lazarus_tasks.outage.inputs import Inputs, Invalid, NotFound
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.scope import Scope
from lazarus_tasks.stages.base import Services
from lazarus_tasks.stages.changes import change, wake_waiting

_FURTHEST = timedelta(days=366)


def listing(services: Services) -> list[dict[str, Any]]:
    inputs = services.inputs()
    return [shown(each, inputs.settings, inputs.now) for each in inputs.silences]


def shown(silence: Silence, settings: Settings, now: datetime) -> dict[str, Any]:
    covered = silences.scope_of(silence).among(settings.targets)
    return silence.as_json() | {"active": silence.covers(now), "targets": covered}


def begin(
    by: Operator, scope: Scope, length: timedelta, start: datetime | None, reason: str
) -> Silence:
    now = utcnow()
    since = start or now
    if length > _FURTHEST:
        raise Invalid("for: a silence lasts a year at most")
    if not -length < since - now < _FURTHEST:
        raise Invalid("from: the silence must end in the future, and start within a year")
    if not scope.among(by.services.settings.targets):
        raise Invalid(
            f"Nothing matches {_said(scope.written())}. `lazarus status` lists the targets."
        )
    silence = Silence(
        id=ulid(),
        reason=reason,
        by=by.name,
        since=since,
        until=since + length,
        match=scope.written(),
    )
    by.services.store.silences.add(silence)
    when = f"for {spell(length)} from {since:%Y-%m-%d %H:%M:%S %Z}"
    by.audit("silence", _said(silence.match), f"{when}. {reason}")
    return silence


def end(by: Operator, silence_id: str) -> Silence:
    services = by.services
    if (silence := services.store.silences.remove(silence_id)) is None:
        for each in services.inputs().silences:
            if each.id == silence_id and each.cron:
                raise Invalid(f"That silence recurs. Remove it at {each.by}, and `lazarus reload`.")
        raise NotFound(f"There is no silence {silence_id[:80]!r}. `lazarus silences` lists them.")
    by.audit("unsilence", _said(silence.match), silence.id)
    for incident in services.store.incidents.open_with(**{"owedPage.held": True}):
        by.wakeups += change(services, incident, _review).wakeups
    by.wakeups += wake_waiting(services, None)
    return silence


def _review(incident: Incident, inputs: Inputs) -> None:
    incident.review_at = inputs.now


def _said(match: dict[str, list[str]]) -> str:
    return " and ".join(f"{key} {', '.join(values)}" for key, values in match.items())

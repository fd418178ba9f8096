"""What an incident's record does not show, and why nothing happened to a component."""

from collections.abc import Iterator
from datetime import datetime
from difflib import get_close_matches
from typing import Any

import re2

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.text import short
from lazarus_tasks.operate import outages, overview, teaching
from lazarus_tasks.operate.targets import listing
from lazarus_tasks.outage import ladders
from lazarus_tasks.outage.inputs import NotFound
from lazarus_tasks.sources.matching import Matcher
from lazarus_tasks.stages.base import Services

Json = dict[str, Any]
_ID = re2.compile(r"(heal-)?[0-9A-HJKMNP-TV-Z]{26}")
_INCIDENTS, _DEAD_LETTERS, _ATTEMPTS = 5, 500, 200


def incident_of(services: Services, subject: str) -> Incident | None:
    incidents = services.store.incidents
    found = (
        incidents.get(subject) or incidents.with_action(subject) or incidents.with_event(subject)
    )
    if found is None and _ID.fullmatch(subject):
        raise NotFound(f"There is no incident or action {subject}. `lazarus incidents` lists them.")
    return found


def of_incident(services: Services, incident: Incident) -> Json:
    outbox = services.store.outbox
    states = outbox.channels()
    notices = [
        {
            "kind": letter.notice.kind,
            "channel": letter.channel,
            "pending": letter.pending,
            "deliveredAt": letter.delivered_at,
            "error": state.error if letter.pending and state else None,
        }
        for letter in outbox.of_incident(incident.id)
        for state in [states.get(letter.channel)]
        if letter.reaches_person
    ]
    stops = list(_stops(services, {incident.target})) if incident.is_open else []
    inputs = services.inputs()
    lead = inputs.incidents.lead_of(incident)
    attempts = services.store.history.page({"incidentId": lead.id}, _ATTEMPTS, None).items
    return {
        "notices": notices,
        "obstacles": stops,
        "signature": teaching.offer(services, incident),
        "story": outages.story(services, lead, inputs),
        # The remedies of a symptom are those of the incident that leads its outage.
        "remedies": {
            "actions": [action.as_json() for action in lead.actions],
            "attempts": [attempt.as_json() for attempt in reversed(attempts)],
        },
    }


def of_name(services: Services, name: str) -> Json:
    page = services.store.incidents.page
    found = {
        incident.id: incident
        for field in ("component", "target")
        for incident in page({field: name}, _INCIDENTS, None).items
    }
    incidents = [found[key] for key in sorted(found, reverse=True)[:_INCIDENTS]]
    report = Event(id="", component=name, message="", timestamp=utcnow())
    own = name if services.settings.target(name) else Matcher(services.settings).select(report)
    targets = {own, *(incident.target for incident in incidents)} - {None}
    reasons = [
        *([] if incidents else [f"No report from or for {name} is on record."]),
        *_lost_on_the_way(services, name, seen=bool(incidents)),
        *(_stops(services, targets) if targets else _no_target(services, name)),
        *overview.health(services)["problems"],
    ]
    shown = {"id", "status", "reason", "type", "count", "message", "last_seen"}
    return {
        "name": name,
        "targets": sorted(filter(None, targets)),
        "reasons": reasons,
        "incidents": [
            incident.model_dump(mode="json", by_alias=True, include=shown)
            | {"latest": next(e.text for e in reversed(incident.timeline) if e.kind != "surge")}
            for incident in incidents
        ],
    }


def _lost_on_the_way(services: Services, name: str, seen: bool) -> Iterator[str]:
    store, ignore = services.store, services.settings.ingestion.ignore
    letters = store.dead_letters.page(_DEAD_LETTERS).items
    if dead := [letter for letter in letters if name.lower() in letter["body"].lower()]:
        why = short(dead[0]["error"], 300)
        yield f"Dead letters that mention it: {len(dead)}. The latest could not be read: {why}"
    if ignore:
        place = services.settings.place("ingestion", "ignore")
        yield (
            f"Reports that match ingestion.ignore ({place})"
            f" are dropped without a record: {short(', '.join(ignore), 300)}"
        )
    if not seen and (batches := store.batches.backlog()["batches"]):
        yield f"Batches still on their way through the pipeline: {batches:,}."
    if not seen:
        yield "A report that was refused over HTTP leaves no record: see what its sender was told."


def _no_target(services: Services, name: str) -> Iterator[str]:
    known = [*services.settings.targets, *services.store.incidents.unmatched_components()]
    near = get_close_matches(name, [other for other in known if other != name], n=1)
    hint = f" Did you mean {near[0]}?" if near else ""
    yield f"No target takes the component {name} by that name alone, so nothing is touched.{hint}"


def _stops(services: Services, names: set[str | None]) -> Iterator[str]:
    """Whatever would keep a remedy from running on these targets now."""
    settings, now = services.settings, utcnow()
    wanted = {part for name in names if name for part in (name, name.partition("/")[0])}
    if wanted and (pause := services.store.targets.pause()):
        yield f"All healing is paused by {pause.by}; `lazarus resume` ends that. {pause.reason}"
    for target in listing(services) if wanted else ():
        name, budget = target["name"], target["budget"]
        if name not in wanted or not (declared := settings.target(name)):
            continue
        if not ladders.remedies_of(settings, declared):
            yield f"{name} declares no remedy ({settings.place('targets', declared.name)})."
        if target["mode"] == "observe":
            keys = ("targets", declared.name, "mode") if declared.mode else ("mode",)
            yield f"{name} is only observed ({settings.place(*keys)}): nothing is ever done."
        if halt := target["halt"]:
            yield f"{name} is halted, by {halt['reason']}; `lazarus resume {name}` ends that."
        for silence in target["silences"]:
            until = f"{datetime.fromisoformat(silence['until']):%Y-%m-%d %H:%M:%S} UTC"
            yield f"{name} is silenced by {silence['by']} until {until}. {silence['reason']}"
        for hold in services.store.targets.get(name).holds:
            if hold.covers(now):
                until = f"{hold.until:%Y-%m-%d %H:%M:%S} UTC"
                yield f"{name} is on hold by {hold.by} until {until}. {hold.reason}"
        for action, state in target["breakers"].items():
            if state == "OPEN":
                yield f"The breaker of {action} is open; `lazarus reset {name}` closes it."
        if budget["used"] >= budget["max"]:
            yield f"{name} has used its whole budget; `lazarus reset {name}` renews it."
        for reason in target["demoted"]:
            yield f"{name} is GUARDED, not AUTO: {reason}."

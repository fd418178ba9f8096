"""Operator routes that change something."""

import asyncio
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, Field

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.operate import control, inspection, reloading
from lazarus_tasks.outage import approvals
from lazarus_tasks.outage.inputs import Conflict, Inputs, Invalid
from lazarus_tasks.settings.policy import action_name
from lazarus_tasks.stages.base import queue_of
from lazarus_tasks.web.answers import Json, refusal
from lazarus_tasks.web.context import Acting, Confirming, Ctx
from lazarus_tasks.web.shapes import ERRORS, Body, Length, LengthOrZero, Name, Note

router = APIRouter(prefix="/api", tags=["operating"], responses=ERRORS)
_INSPECTION_PATIENCE = 30
_RELOAD_PATIENCE = 15


class Why(Body):
    reason: Note = ""


class Modification(Body):
    rung: Annotated[int, Field(ge=1, le=1000)] | Name | None = None
    parameters: dict[Name, Name] = Field(default_factory=dict)


class Delay(Body):
    length: Length = Field(timedelta(minutes=10), alias="for")


class Mute(Body):
    length: LengthOrZero = Field(timedelta(hours=1), alias="for")


class Hold(Why):
    target: Name
    length: Length = Field(alias="for")
    start: AwareDatetime | None = Field(None, alias="from")


class AnyTarget(Body):
    target: Name | None = None
    lift: list[Name] | None = Field(None, description="The ids of the stops to lift, if not all.")


class OneTarget(Body):
    target: Name


class Trial(OneTarget):
    action: Name | None = None


def decided(
    operator: control.Operator,
    act: str,
    action_id: str,
    decide: Callable[[Incident, Action, Inputs], Action],
    detail: str = "",
) -> Json:
    """The action, or 409 with the state that won."""
    try:
        return Json(operator.on_action(act, action_id, decide, detail).as_json())
    except Conflict as conflict:
        won = control.owner_of(operator.services, action_id).action(action_id)
        return refusal(409, str(conflict), **won.as_json())


def _reason(operator: control.Operator, body: Why | None) -> str:
    return str(operator.services.intake.clean(body.reason)) if body else ""


@router.post("/actions/{action_id}/approve")
def approve(action_id: Name, by: Confirming) -> Json:
    """Let a waiting action run."""
    return decided(by, "approve", action_id, lambda i, a, w: approvals.approve(i, a, by.name, w))


@router.post("/actions/{action_id}/reject")
def reject(action_id: Name, by: Confirming, body: Why | None = None) -> Json:
    """Stop a waiting action for good, and escalate its incident."""
    why = _reason(by, body)
    return decided(
        by, "reject", action_id, lambda i, a, w: approvals.reject(i, a, by.name, why, w), why
    )


@router.post("/actions/{action_id}/modify")
def modify(action_id: Name, by: Confirming, body: Modification) -> Json:
    """Replace a waiting action. It answers with the new one, which needs its own approval."""
    rung = None if body.rung is None else action_name(str(body.rung))

    def replace(incident: Incident, action: Action, inputs: Inputs) -> Action:
        return approvals.modify(incident, action, by.name, rung, body.parameters, inputs)

    return decided(by, "modify", action_id, replace, f"{rung or ''} {body.parameters or ''}")


@router.post("/actions/{action_id}/delay")
def delay(action_id: Name, by: Confirming, body: Delay | None = None) -> Json:
    """Put off a waiting action without approving it."""
    length = (body or Delay.model_validate({})).length

    def put_off(incident: Incident, action: Action, inputs: Inputs) -> Action:
        return approvals.delay(incident, action, by.name, inputs.now + length, inputs)

    return decided(by, "delay", action_id, put_off, spell(length))


@router.post("/actions/{action_id}/rollback")
def rollback(action_id: Name, by: Confirming) -> Json:
    """Undo an action. It answers with the ROLLBACK action, which a worker then runs."""
    return Json(by.roll_back(action_id).as_json())


@router.post("/incidents/{incident_id}/acknowledge")
def acknowledge(incident_id: Name, by: Confirming) -> Json:
    """Stop the reminders of an incident's outage."""
    done = by.on_incident(
        "acknowledge", incident_id, lambda i, w: approvals.acknowledge(i, by.name, w)
    )
    return Json(done.as_json())


@router.post("/incidents/{incident_id}/mute")
def mute(incident_id: Name, by: Confirming, body: Mute | None = None) -> Json:
    """Stop the notices about an incident's outage for a time."""
    length = (body or Mute.model_validate({})).length

    def silence(incident: Incident, inputs: Inputs) -> None:
        approvals.mute(incident, by.name, inputs.now + length, inputs)

    return Json(by.on_incident("mute", incident_id, silence, spell(length)).as_json())


@router.post("/incidents/{incident_id}/resolve")
def resolve(incident_id: Name, by: Confirming, body: Why | None = None) -> Json:
    """Close an incident's outage by hand."""
    why = _reason(by, body)
    done = by.on_incident(
        "resolve", incident_id, lambda i, w: approvals.resolve(i, by.name, why, w), why
    )
    return Json(done.as_json())


@router.post("/incidents/{incident_id}/retry")
def retry(incident_id: Name, by: Confirming) -> Json:
    """Start an escalated incident's ladder again."""
    return Json(
        by.on_incident("retry", incident_id, lambda i, w: approvals.retry(i, by.name, w)).as_json()
    )


@router.post("/pause")
def pause(by: Confirming, body: Why | None = None) -> Json:
    """Stop all healing."""
    return Json(by.pause(_reason(by, body)).as_json())


@router.post("/resume")
def resume(by: Confirming, body: AnyTarget | None = None) -> Json:
    """End the pause, or lift what stops one target."""
    body = body or AnyTarget.model_validate({})
    if body.lift is not None and body.target is None:
        raise Invalid("lift: name the target whose stops these are")
    return Json({"lifted": by.resume(body.target, body.lift)})


@router.post("/reload")
def reload(by: Acting) -> Json:
    """Put the configuration files in force now. It answers 409 if a process refuses them."""
    store, deadline = by.services.store, time.monotonic() + _RELOAD_PATIENCE
    keep = by.services.settings.retention.history
    store.audit.add(utcnow(), by.name, "reload", "the configuration", "", keep)
    # A part may just have looked at its files, and does not look again at once.
    answered_from = store.presence.note_reload() + 1
    while (found := reloading.outcome(store, answered_from))["behind"]:
        if time.monotonic() > deadline:
            late = ", ".join(found["behind"])
            return refusal(503, f"The change is not yet in force in {late}.", **found)
        time.sleep(0.2)
    if found["refused"]:
        return refusal(409, "\n".join(dict.fromkeys(found["refused"].values())), **found)
    return Json(found)


@router.post("/reset")
def reset(by: Confirming, body: OneTarget) -> Json:
    """Close a target's circuit breakers, restore its budget, and trust its remedies again."""
    by.reset(body.target)
    return Json({"target": body.target})


@router.post("/holds")
def hold(by: Confirming, body: Hold) -> Json:
    """Keep Lazarus off a target for a time."""
    if body.start and not -body.length < body.start - utcnow() < timedelta(days=366):
        raise Invalid("from: the hold must end in the future, and start within a year")
    stop = by.hold(body.target, body.length, body.start, _reason(by, body))
    return Json(stop.as_json() | {"target": body.target})


@router.delete("/holds/{hold_id}")
def release(hold_id: Name, target: Name, by: Acting) -> Json:
    """End a hold."""
    by.release_hold(target, hold_id)
    return Json({"id": hold_id})


@router.post("/trials")
def trial(by: Acting, body: Trial) -> Json:
    """Run a remedy although nothing is wrong. It answers with the action."""
    return Json(by.try_remedy(body.target, body.action and action_name(body.action)).as_json())


@router.post("/inspections")
async def inspect(context: Ctx, body: OneTarget) -> Json:
    """Have the target's own worker probe it and check its permissions."""
    services, deadline = context.services, time.monotonic() + _INSPECTION_PATIENCE
    target = control.declared(services.settings, body.target)
    if queue_of(target) not in await run_in_threadpool(services.store.presence.served_queues):
        command = services.settings.worker_command(target)
        raise Conflict(f"No worker can heal {target.name}; start `{command}`.")
    asked = await run_in_threadpool(inspection.ask, services, target)
    await run_in_threadpool(context.publish, [asked])
    while not (found := await run_in_threadpool(inspection.answer, services, asked.subject)):
        if time.monotonic() > deadline:
            raise HTTPException(503, "The target's worker did not answer in time; see its log.")
        await asyncio.sleep(0.1)
    return Json(found)

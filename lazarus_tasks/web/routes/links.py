"""The page behind an approval link. Opening it decides nothing: chat services open links too."""

import secrets
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ActionStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.text import plain, short
from lazarus_tasks.operate import control, outages
from lazarus_tasks.outage import approvals, rungs
from lazarus_tasks.outage.inputs import Conflict, Inputs, Invalid
from lazarus_tasks.stages.notify import links
from lazarus_tasks.web.answers import EXPECTED, explain, read_body
from lazarus_tasks.web.context import Context, Ctx

router = APIRouter(prefix="/decide", include_in_schema=False)

_DELAY = timedelta(minutes=10)
_LONGEST_FORM = 8192
_pages = Environment(
    loader=FileSystemLoader(Path(__file__).parent.with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=plain,
)
_pages.filters["spell"] = spell


@router.get("/{ticket}")
def show(ticket: str, context: Ctx) -> Response:
    try:
        return _page_of(context, _action_id(context, ticket))
    except EXPECTED as error:
        return _refusal(error)


@router.post("/{ticket}")
async def decide(ticket: str, request: Request, context: Ctx) -> Response:
    try:
        action_id = await run_in_threadpool(_action_id, context, ticket)
        sent = parse_qs((await read_body(request, _LONGEST_FORM)).decode(errors="replace"))
        form = {name: values[0] for name, values in sent.items()}
        return await run_in_threadpool(_decide, context, action_id, ticket, form)
    except EXPECTED as error:
        return _refusal(error)


def _action_id(context: Context, ticket: str) -> str:
    return links.action_of(context.services.store.outbox.link_key(), ticket, utcnow())


def _decide(context: Context, action_id: str, ticket: str, form: dict[str, str]) -> Response:
    name, reason = (
        context.services.intake.clean(plain(short(form.get(field, ""), most)))
        for field, most in (("name", 64), ("reason", 500))
    )
    # The link proves only that its holder was sent it, so the trail says how the name was given.
    by = f"{name or 'someone'} (by link)"
    acts: dict[str, Callable[[Incident, Action, Inputs], Action]] = {
        "approve": lambda i, a, inputs: approvals.approve(i, a, by, inputs, reason),
        "reject": lambda i, a, inputs: approvals.reject(i, a, by, reason, inputs),
        "delay": lambda i, a, inputs: approvals.delay(
            i, a, by, inputs.now + _DELAY, inputs, reason
        ),
    }
    if (act := form.get("decision", "")) not in acts:
        raise Invalid(f"decision: must be one of {', '.join(acts)}.")
    expected = form.get("expect") if act == "approve" else None
    operator = control.Operator(context.services, by, expected=expected)
    try:
        operator.on_action(act, action_id, acts[act], reason)
    except Conflict as conflict:
        return _page_of(context, action_id, 409, str(conflict))
    finally:
        context.publish(operator.wakeups)
    # Relative, so that it also works under a proxy's prefix.
    return RedirectResponse(ticket, 303)


def _page_of(context: Context, action_id: str, status: int = 200, problem: str = "") -> Response:
    services, inputs = context.services, context.services.inputs()
    known = control.owner_of(services, action_id)
    incident, action = approvals.current(known, known.action(action_id), inputs)
    outage = outages.story(services, inputs.incidents.lead_of(incident), inputs)
    asking = next((live for live in outage["live"] if live["approval"]), None)
    is_ours = asking is not None and asking["id"] == action.id
    return _page(
        status,
        problem=problem,
        incident=incident,
        action=action,
        outage=outage,
        fate=_fate(incident, action),
        approval=asking["approval"] if asking and is_ours else None,
        # A link decides one plan. Whoever holds it is shown the next, but must sign in for that.
        successor=None if is_ours else asking,
        delay=_DELAY,
        can_delay=(action.due_at or action.auto_approve_at or inputs.now) < inputs.now + _DELAY,
    )


def _fate(incident: Incident, action: Action) -> str:
    """Of the whole rung, since the link's own action is only its first step."""
    steps = rungs.steps_of(incident, action)
    by = f"It was approved by {action.approved_by}" if action.approved_by else ""
    if failed := next((step for step in steps if step.status is ActionStatus.FAILED), None):
        how = "was declined" if failed.declined else "failed"
        return f"{by}, and {failed.title} {how}: {failed.result.message if failed.result else ''}"
    if any(step.live for step in steps):
        return by and f"{by}, and has not ended yet."
    if by and rungs.is_complete(incident, action):
        ran = any(step.touched for step in steps)
        return f"{by}, and {'has run to its end' if ran else 'turned out not to be needed'}."
    last = [step for step in steps if not step.cleanup][-1]
    if last.status is ActionStatus.COMPLETED:
        return f"{by}, and was stopped before its last step."
    why = f" ({last.result.message.removeprefix('withdrawn: ')})" if last.result else ""
    return f"{by}{'. ' if by else ''}It is {last.status.lower()}{why}."


def _refusal(error: Exception) -> Response:
    status, problem = explain(error)
    return _page(410 if isinstance(error, links.Expired) else status, problem=problem, action=None)


def _page(status: int, **facts: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src 'nonce-{nonce}'; "
        f"script-src 'nonce-{nonce}'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        # With no-referrer, a browser would send the form with `Origin: null`, which is refused.
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }
    page = _pages.get_template("decide.html").render(nonce=nonce, now=utcnow(), **facts)
    return HTMLResponse(page, status, headers)

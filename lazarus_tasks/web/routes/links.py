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
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.text import plain, short
from lazarus_tasks.operate import control
from lazarus_tasks.outage import approvals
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
        "approve": lambda i, a, inputs: approvals.approve(i, a, by, inputs),
        "reject": lambda i, a, inputs: approvals.reject(i, a, by, reason, inputs),
        "delay": lambda i, a, inputs: approvals.delay(i, a, by, inputs.now + _DELAY, inputs),
    }
    if (act := form.get("decision", "")) not in acts:
        raise Invalid(f"decision: must be one of {', '.join(acts)}.")
    operator = control.Operator(context.services, by)
    try:
        operator.on_action(act, action_id, acts[act], reason)
    except Conflict as conflict:
        return _page_of(context, action_id, 409, str(conflict))
    finally:
        context.publish(operator.wakeups)
    # Relative, so that it also works under a proxy's prefix.
    return RedirectResponse(ticket, 303)


def _page_of(context: Context, action_id: str, status: int = 200, problem: str = "") -> Response:
    incident = control.owner_of(context.services, action_id)
    action = incident.action(action_id)
    return _page(status, problem=problem, incident=incident, action=action, delay=_DELAY)


def _refusal(error: Exception) -> Response:
    status, problem = explain(error)
    return _page(410 if isinstance(error, links.Expired) else status, problem=problem, action=None)


def _page(status: int, **facts: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src 'nonce-{nonce}'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        # With no-referrer, a browser would send the form with `Origin: null`, which is refused.
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }
    page = _pages.get_template("decide.html").render(nonce=nonce, now=utcnow(), **facts)
    return HTMLResponse(page, status, headers)

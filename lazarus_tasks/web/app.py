"""The HTTP server."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from lazarus_tasks.operate import overview
from lazarus_tasks.operate.previews import Previewed
from lazarus_tasks.tasks.app import make_app
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.publish import publish
from lazarus_tasks.web import auth, proxy
from lazarus_tasks.web.answers import EXPECTED, Json, explain, read_body, refusal
from lazarus_tasks.web.backpressure import BodyMemory, Reservation
from lazarus_tasks.web.context import Context, Ctx
from lazarus_tasks.web.group_commit import GroupCommit
from lazarus_tasks.web.routes import (
    adapters,
    console,
    control,
    hosts,
    insight,
    links,
    lists,
    outages,
    reporting,
    silences,
    targets,
    waiting,
)

_ROUTES = (
    *(reporting, waiting, adapters, lists, targets, control, silences, insight),
    *(links, console, outages, hosts),
)
_OPERATOR_BODY = 64 * 1024


def health(context: Ctx) -> Json:
    """Get Lazarus's own health. It answers 503 when a store or a whole stage is down."""
    shown = overview.health(context.services)
    down = shown["status"] == "unhealthy"
    return Json(shown, 503 if down else 200, {"Retry-After": "2"} if down else None)


def make_server(
    node: Node, operator_token: str, ingest_token: str | None, is_stopping: Callable[[], bool]
) -> ASGIApp:
    celery, services = make_app(node), node.services
    commits = GroupCommit(services, partial(publish, celery))
    context = Context(services, celery, commits, operator_token, ingest_token, is_stopping)
    api = FastAPI(
        title="Lazarus",
        version=version("lazarus-tasks"),
        docs_url=None,
        redoc_url=None,
        default_response_class=Json,
    )
    api.state.context = context
    api.get("/health", responses={503: {"description": "Unhealthy."}})(health)
    own_folders = {"health", "openapi.json"}
    for module in _ROUTES:
        api.include_router(module.router)
        own_folders |= {route.path.split("/")[1] for route in module.router.routes}
    for kind in EXPECTED:
        api.add_exception_handler(kind, _on_error)
    api.add_exception_handler(Previewed, _on_preview)

    memory = BodyMemory()

    async def server(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await api(scope, receive, send)
        settings = services.settings
        inner = proxy.without_prefix(scope["path"], settings.server.public_url, own_folders)
        if inner == "":
            # The console's addresses are relative, and so is this one.
            folder = f"./{scope['path'].rpartition('/')[2]}/"
            return await RedirectResponse(folder, 308)(scope, receive, send)
        scope["path"] = inner or scope["path"]
        scope["share"] = share = Reservation(memory, settings)
        try:
            auth.admit(context, scope)
            if scope["path"] == "/ingest" and scope["method"] == "POST":
                # Past the framework's routing, which would cost a storm more than the work itself.
                answer: ASGIApp = await reporting.ingest(Request(scope, receive), context)
            else:
                answer = api
                if "actor" in scope and scope["method"] != "GET":
                    scope, receive = await _as_small_json(scope, receive)
            await answer(scope, receive, send)
        except EXPECTED as error:
            await refusal(*explain(error))(scope, receive, send)
        finally:
            share.release()

    return server


async def _on_error(request: Request, error: Exception) -> Json:
    answer = refusal(*explain(error))
    if isinstance(error, HTTPException):
        answer.headers.update(error.headers or {})
    return answer


async def _on_preview(request: Request, ended: Exception) -> Json:
    assert isinstance(ended, Previewed)
    return Json(ended.preview.as_json())


async def _as_small_json(scope: Scope, receive: Receive) -> tuple[Scope, Receive]:
    """Bound an operator's body, and read it as JSON even if curl called it a form."""
    unread = [await read_body(Request(scope, receive), _OPERATOR_BODY)]

    async def replay() -> dict[str, object]:
        return {"type": "http.request", "body": unread.pop()} if unread else dict(await receive())

    headers = [header for header in scope["headers"] if header[0] != b"content-type"]
    return {**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replay

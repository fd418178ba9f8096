"""Who may call what. It stands before every route, so that a new route cannot forget it."""

import hmac
import re
from urllib.parse import parse_qs, unquote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from lazarus_tasks.settings.addresses import is_loopback
from lazarus_tasks.web import proxy
from lazarus_tasks.web.context import Context

_SENTRY = re.compile(r"(/as/[^/]+)?/api/\d+/")
_SENTRY_KEY = re.compile(r"sentry_key=([^,\s]+)")
# These hold no event's text, or bring their own proof.
_OPEN = re.compile(r"/(health|metrics|openapi\.json|static/.*|decide/.*)?")


def admit(context: Context, scope: Scope) -> None:
    """Raises HTTPException. For an operator's route, it names the caller in `scope["actor"]`."""
    path, headers = scope["path"], Headers(scope=scope)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if path.startswith("/hosts/"):
        _host(context, path.split("/")[2], token)
        return
    _refuse_foreign_pages(context, scope, headers)
    if token and not _is_shared(context, token) and (host := _host_with(context, token)):
        raise HTTPException(403, f"The token of the host {host} works only for `lazarus host`.")
    if _SENTRY.match(path):
        token = token or _sentry_key(scope, headers)
        # The JavaScript SDKs take a DSN only if its key is letters, digits and `_`.
        if context.ingest_token and _same(
            token, re.sub(r"[^A-Za-z0-9]", "_", context.ingest_token)
        ):
            return
    elif path.startswith("/api/"):
        scope["actor"] = _operator(context, token, headers, writes=scope["method"] != "GET")
        return
    if (
        context.ingest_token
        and not _same(token, context.ingest_token)
        and not _OPEN.fullmatch(path)
    ):
        try:
            _operator(context, token, headers, writes=True)
        except HTTPException as error:
            why = "Send LAZARUS_INGEST_TOKEN as `Authorization: Bearer`, or as the key of the DSN."
            raise HTTPException(error.status_code, why) from None


def _same(given: str, token: str) -> bool:
    """A token whose variable is not set is empty, and matches nothing."""
    return bool(token) and hmac.compare_digest(given.encode(errors="replace"), token.encode())


def _is_shared(context: Context, token: str) -> bool:
    return any(
        known and _same(token, known) for known in (context.ingest_token, context.operator_token)
    )


def _host_with(context: Context, token: str) -> str | None:
    hosts = context.services.settings.hosts
    return next((name for name, host in hosts.items() if _same(token, host.token)), None)


def _host(context: Context, name: str, token: str) -> None:
    known = context.services.settings.hosts.get(name)
    if token and _is_shared(context, token):
        why = "That is the operator's token or the ingest token. A host needs one of its own."
        raise HTTPException(403, why)
    if token and known and _same(token, known.token):
        return
    if token and (other := _host_with(context, token)):
        raise HTTPException(403, f"That is the token of the host {other}, and of no other.")
    raise HTTPException(
        401,
        "No host has that name and token. Give LAZARUS_HOST_TOKEN the token that stands under "
        "`hosts` in the server's configuration, and run `lazarus check` on the server.",
    )


def _operator(context: Context, token: str, headers: Headers, writes: bool) -> str:
    if _same(token, context.operator_token):
        claimed = unquote(headers.get("x-lazarus-actor", ""))[:64]
        return f"{claimed} (operator)" if claimed and claimed.isprintable() else "operator"
    for name, operator in context.services.settings.operators.items():
        if _same(token, operator.token):
            if writes and operator.read_only:
                raise HTTPException(403, f"The token of {name} is read-only.")
            return name
    if context.ingest_token and _same(token, context.ingest_token):
        raise HTTPException(403, "The ingest token can only report. Use an operator token.")
    raise HTTPException(
        401,
        "Send an operator token as `Authorization: Bearer`. The command line takes it from "
        "LAZARUS_OPERATOR_TOKEN, or from the data directory of `lazarus up`.",
    )


def _sentry_key(scope: Scope, headers: Headers) -> str:
    if found := _SENTRY_KEY.search(headers.get("x-sentry-auth", "")):
        return found[1]
    query: str = scope["query_string"].decode("latin-1")
    return parse_qs(query).get("sentry_key", [""])[0]


def _refuse_foreign_pages(context: Context, scope: Scope, headers: Headers) -> None:
    """A page in the operator's browser can reach loopback, where reporting needs no token."""
    host, url = headers.get("host", "localhost"), context.services.settings.server.public_url
    public = proxy.public(url) if url else None
    ours = (host, public.authority if public else host)
    origin = headers.get("origin")
    follows_a_link = scope["method"] == "GET" and headers.get("sec-fetch-mode") == "navigate"
    cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if (origin and origin.partition("://")[2] not in ours) or (
        cross_site and not (follows_a_link and _OPEN.fullmatch(scope["path"]))
    ):
        raise HTTPException(403, "Requests from other web pages are refused.")
    name = host.rpartition(":")[0] if ":" in host.rpartition("]")[2] else host
    local = name in ("127.0.0.1", "localhost") or is_loopback(name.strip("[]").lower())
    # A proxy may pass the name on without its port, as nginx's $host does.
    is_public = public and name.strip("[]").lower() == public.host_name
    if not (context.ingest_token or local or is_public):
        raise HTTPException(
            403, "This host name is not known. Use localhost, or set server.publicUrl."
        )

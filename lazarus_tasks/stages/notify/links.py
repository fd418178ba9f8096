"""Links in notices. One that decides is its own proof: signed, expiring, and for one action."""

import hmac
from datetime import datetime, timedelta

from lazarus_tasks.outage.inputs import Invalid, NotFound
from lazarus_tasks.stages.base import Services

LIFE = timedelta(hours=24)


class Expired(Invalid):
    pass


def base_url(services: Services) -> str:
    server = services.settings.server
    known = server.public_url or services.home.state().get("url")
    return str(known or f"http://localhost:{server.port}").rstrip("/")


def sign(key: bytes, action_id: str, now: datetime) -> str:
    claim = f"{action_id}.{int((now + LIFE).timestamp())}"
    return f"{claim}.{_signature(key, claim)}"


def action_of(key: bytes, ticket: str, now: datetime) -> str:
    claim, _, signature = ticket.rpartition(".")
    if not hmac.compare_digest(signature.encode(errors="replace"), _signature(key, claim).encode()):
        raise NotFound("This link is not valid. Check that all of it was copied.")
    action_id, _, expires = claim.rpartition(".")
    if now.timestamp() >= int(expires):
        raise Expired("This link has expired. `lazarus status` lists what still waits.")
    return action_id


def _signature(key: bytes, claim: str) -> str:
    return hmac.new(key, claim.encode(errors="replace"), "sha256").hexdigest()[:32]

"""`lazarus check`: does this machine have what the configuration needs?"""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, Literal

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.healers.managers import ManagerError
from lazarus_tasks.healers.managers.selection import select_now
from lazarus_tasks.launch.provision import PACKAGES, cache_dir
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.notify import channels
from lazarus_tasks.operate import advice, inspection, on_call
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair import prerequisites
from lazarus_tasks.settings.addresses import (
    addresses,
    configured_mongo,
    configured_redis,
    without_login,
)
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import with_selected
from lazarus_tasks.store.connection import STORE_ERRORS, Store
from lazarus_tasks.store.presence import host_member

Line = tuple[Literal["ok", "warning", "failed"], str]


def checkup(settings: Settings, home: Home) -> Iterator[Line]:
    for level, text in _lines(settings, home):
        yield level, redact(text, settings.security.patterns)


def _lines(settings: Settings, home: Home) -> Iterator[Line]:
    if settings.file:
        yield "ok", f"{settings.file} loads"
    else:
        yield "warning", "There is no lazarus.yaml, so nothing is healed; `lazarus init` writes one"
    yield from (("failed", mistake) for mistake in advice.mistakes(settings))
    yield from (("warning", warning) for warning in advice.warnings(settings))
    yield from _stores(settings)
    yield from _hosts(settings, home)
    settings, lines = with_discovered(settings)
    yield from lines
    for target in settings.targets.values():
        if isinstance(target, Healer):
            yield from _target(settings, home, target)
    if people := [name for name, c in channels.active(settings).items() if c.reaches_person]:
        yield "ok", f"Pages go to {', '.join(people)}"
        yield from on_call.who_is_paged(settings)
    else:
        yield "warning", "No notification channel reaches a person, so nobody would be paged"
    yield from on_call.silences(settings, utcnow())
    # `lazarus run` works with no script declared, but then nothing depends on these.
    for ok, text in prerequisites.check(settings):
        yield "ok" if ok else "failed" if settings.scripts else "warning", text


def with_discovered(settings: Settings) -> tuple[Settings, list[Line]]:
    """With the targets that this host's rules would select now."""
    selections, lines = {}, list[Line]()
    for number, rule in enumerate(settings.discover):
        place = settings.place("discover", number)
        if rule.host and rule.host != os.environ.get("LAZARUS_HOST"):
            lines.append(("warning", f"{place}: the rule is applied on {rule.host}"))
            continue
        try:
            selections[rule.key] = found = select_now(settings, rule)
        except ManagerError as error:
            lines.append(("failed", f"{place}: {error}"))
            continue
        said = f"{place}: the rule selects {len(found) or 'nothing'} now"
        lines.append(("ok" if found else "warning", said))
    settings, remarks = with_selected(settings, selections)
    lines += [("warning", remark) for remark in remarks]
    return settings, lines


def _stores(settings: Settings) -> Iterator[Line]:
    redis, mongo = configured_redis(settings), configured_mongo(settings)
    # Connections are made only on use, so a stand-in address is never called.
    store = Store(redis or "redis://localhost", mongo or "mongodb://localhost", settings)
    for url, program in zip((redis, mongo), PACKAGES, strict=True):
        fetched = cache_dir() / program / "bin" / program
        if url is None and (found := shutil.which(program) or shutil.which(fetched)):
            yield "ok", f"`lazarus up` will run {found}"
        elif url is None:
            yield "warning", f"{program} is not installed; `lazarus up` will fetch it, once"
        elif (
            problem := (store.redis_unfit() or store.redis_problem())
            if url is redis
            else (store.mongo_problem() or store.mongo_unfit())
        ):
            yield "failed", problem
        else:
            yield "ok", f"{without_login(url)} answers"
            if url is redis:
                if neighbour := store.neighbours.problem():
                    yield "failed", neighbour
                yield from (("warning", risk) for risk in store.redis_risks())
    store.close()


def _hosts(settings: Settings, home: Home) -> Iterator[Line]:
    if os.environ.get("LAZARUS_HOST_TOKEN"):
        yield "warning", "This checks a server. On a host, add `--host NAME --url URL`"
    if not settings.hosts:
        return
    if not os.environ.get("LAZARUS_INGEST_TOKEN"):
        why = "whoever reaches /ingest through the hosts' proxy can report about any target"
        yield "warning", f"LAZARUS_INGEST_TOKEN is not set, so {why}"
    shared = {os.environ.get(f"LAZARUS_{kind}_TOKEN") for kind in ("INGEST", "OPERATOR")}
    used = {t.host for t in settings.targets.values()} | {rule.host for rule in settings.discover}
    heard = _members(settings, home)
    for name, host in settings.hosts.items():
        place, member = settings.place("hosts", name), heard.get(host_member(name))
        if not host.token:
            yield "failed", f"{place}: the token of {name} is not set here; the server needs it"
        elif host.token in shared:
            yield "failed", f"{place}: {name} has the operator's or ingest token; give it its own"
        if name not in used:
            yield "warning", f"{place}: no target has `host: {name}`"
        if member:
            yield "ok", f"The host {name} is connected, from {member['machine']}"
            yield from (("failed", mismatch) for mismatch in member["mismatches"])
        else:
            start = f"`lazarus check --host {name} --url URL`"
            yield "warning", f"The host {name} is not connected; try {start} on it"


def _members(settings: Settings, home: Home) -> dict[str, dict[str, Any]]:
    """None while Lazarus is not running."""
    with (
        suppress(LazarusError, *STORE_ERRORS),
        closing(Store(*addresses(settings, home), settings)) as store,
    ):
        return {member["name"]: member for member in store.presence.members()}
    return {}


def _target(settings: Settings, home: Home, target: Healer) -> Iterator[Line]:
    if target.host and target.host != os.environ.get("LAZARUS_HOST"):
        yield (
            "warning",
            f"{target.name} is on {target.host}; try it with `lazarus test {target.name}`",
        )
        return
    found = inspection.examine(settings, home, target)
    yield from (("failed", f"{target.name}: {problem}") for problem in found["problems"])
    yield "ok" if found["fault"] == Fault.GONE else "warning", f"{target.name}: {found['evidence']}"

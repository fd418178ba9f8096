"""The server's side of `lazarus host`. Whatever names a target is checked against the host."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.batch import RoutedSignal
from lazarus_tasks.model.hosts import (
    Claim,
    Finding,
    Measures,
    Poll,
    Probed,
    Question,
    Reply,
    Reports,
)
from lazarus_tasks.outage import outlines
from lazarus_tasks.outage.inputs import Conflict, Invalid
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import Selected
from lazarus_tasks.settings.target import Target
from lazarus_tasks.sources.compression import check_count
from lazarus_tasks.sources.events import BadEvent, read_signal, storable
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.matching import fits
from lazarus_tasks.stages import ingest
from lazarus_tasks.stages.base import Services, Wakeup, log
from lazarus_tasks.stages.changes import wake_waiting
from lazarus_tasks.stages.heal.remote import grant
from lazarus_tasks.store.presence import host_member
from lazarus_tasks.watch.direct import Direct

Publish = Callable[[list[Wakeup]], None]
_LONGEST_TEXT = 4000
_outlines: dict[str, tuple[Settings, str, outlines.Outline]] = {}


class Forbidden(LazarusError):
    pass


def outline(services: Services, host: str) -> tuple[str, outlines.Outline]:
    """With its digest."""
    settings, known = services.live.get(), _outlines.get(host)
    if known is None or known[0] is not settings:
        made = outlines.outline_of(settings, host)
        _outlines[host] = known = settings, outlines.digest(made), made
    return known[1:]


def attend(services: Services, host: str, poll: Poll, publish: Publish) -> dict[str, Any]:
    """Record that it is alive. Returns what it has yet to be told."""
    store, clean = services.store, services.intake.clean
    before = store.presence.host(host)
    if not store.orders.attend(host, poll.session):
        where = f" on {before['machine']}" if before else ""
        if store.presence.note_twin(host, clean(poll.machine)):
            log.warning("A second process says that it is the host %s, and stands by", host)
        raise Conflict(f"Another process{where} is connected as {host}. Each host needs a name.")
    mismatches = poll.mismatches
    if twin := store.presence.twin_of(host):
        mismatches = [
            *mismatches,
            f"Two processes are connected as the host {host}. The one on {poll.machine} works, and "
            f"the one on {twin} stands by. Stop one, or give it a name and a token of its own.",
        ]
    said = {
        "machine": poll.machine,
        "mismatches": mismatches,
        "configProblem": poll.config_problem,
        "configWaiting": poll.config_waiting,
    }
    facts: dict[str, Any] = {"roles": [], "host": host, "via": "token", "version": poll.version}
    facts |= {"spooled": poll.spooled, "skew": poll.skew, **clean(storable(said))}
    store.presence.announce(host_member(host), facts)
    _note_probes(services, host, poll.probes)
    if before is None:
        log.info("The host %s is connected", host)
        own = (name for name, target in services.settings.targets.items() if target.host == host)
        publish([wakeup for name in own for wakeup in wake_waiting(services, name)])
    digest, whole = outline(services, host)
    return {} if poll.outline == digest else {"outline": whole}


def claim(services: Services, host: str, asked: Claim) -> bool:
    _own(services, host, asked.target)
    return grant(services, asked)


def reply(services: Services, host: str, order_id: str, said: Reply) -> None:
    said.why = services.intake.clean(storable(said.why))
    services.store.orders.answer(host, order_id, said)


def take_in(services: Services, host: str, said: Reports, publish: Publish) -> list[dict[str, Any]]:
    """Once this returns, Redis has them. Returns those that were rejected."""
    check_count(len(said.items), services.settings.ingestion.max_list_length)
    # Whoever plans the remedy reads them, to see what else is down.
    _note_probes(services, host, said.probes)
    fold, signals, rejected = Fold(services.intake), list[RoutedSignal](), []
    for index, item in enumerate(said.items):
        try:
            _understand(services, host, Finding.model_validate(item), fold, signals)
        except ValidationError:
            rejected.append({"index": index, "error": "it needs a kind, a target and an event"})
        except (BadEvent, Forbidden) as error:
            rejected.append({"index": index, "error": services.intake.clean(str(error))})
    publish(ingest.offer_blocking(services, fold, signals))
    return rejected


def _understand(
    services: Services, host: str, found: Finding, fold: Fold, signals: list[RoutedSignal]
) -> None:
    target, now = _declared(services, host, found.target), utcnow()
    event = found.event | {"component": target.name}
    if found.kind == "recovery":
        signal = read_signal(event | {"type": "recovered"}, now)
        evidence = _text(services, str(signal.context.get("evidence", "")))
        at = min(signal.occurred_at or now, now)
        signals.append(ingest.recovery(target.name, signal.fingerprint, evidence, at))
        return
    if found.kind == "log" and (hint := event.pop("fingerprint", None)):
        # A program must not be able to log what passes for a probe's finding.
        event["fingerprint"] = f"log:{hint}"
    report = services.intake.understand(event, now, target=target.name)
    if report and (found.kind == "fault" or fits(report.fault.event.type, target.match.type)):
        fold.add(report, now)


def answer(services: Services, host: str, asked: Question) -> Any:
    store, direct = services.store, Direct(services, lambda _: None)
    if asked.about == "reload":
        return min(store.presence.since_reload(), 1e9)
    if asked.about == "leaving":
        if store.orders.leave(host, asked.subject):
            store.presence.leave(host_member(host))
        return None
    if asked.about == "selection":
        return direct.save_selection(asked.subject, _selection(services, host, asked))
    name = _declared(services, host, asked.subject).name
    if asked.about == "release":
        return direct.note_release(name, storable(asked.text), asked.passes, asked.last_look)
    if asked.about == "incident":
        return direct.has_incident(name, storable(asked.text))
    if asked.about == "limits":
        return direct.note_limits(name, _limits(services, asked))
    if asked.about == "downtimes":
        return direct.downtimes(name)
    return direct.is_being_healed(name)


def _selection(services: Services, host: str, asked: Question) -> list[Selected]:
    if not any(r.key == asked.subject and r.host == host for r in services.settings.discover):
        raise Forbidden(f"The server's configuration has no such discovery rule for {host}.")
    try:
        return TypeAdapter(list[Selected]).validate_python(asked.facts)
    except ValidationError:
        raise Invalid("facts: must list what the rule has selected") from None


def _limits(services: Services, asked: Question) -> dict[str, Any]:
    try:
        measured = Measures.model_validate(asked.facts)
    except ValidationError:
        raise Invalid("facts: must hold what each limit has measured") from None
    for measure in measured.limits.values():
        measure.evidence = _text(services, measure.evidence)
    return measured.model_dump()


def _own(services: Services, host: str, name: str) -> Target:
    """It says the same whether or not another host has a target of that name."""
    target = services.settings.target(name)
    if target is None or target.host != host:
        raise Forbidden(f"The server's configuration has no target {name[:100]!r} on {host}.")
    return target


def _declared(services: Services, host: str, name: str) -> Target:
    """A host watches whole declarations, and makes up no instances."""
    return _own(services, host, name.replace("/", " "))


def _note_probes(services: Services, host: str, probes: dict[str, Probed]) -> None:
    targets, now = services.settings.targets, utcnow()
    own = {
        name: {"at": min(p.at, now), "fault": p.fault, "evidence": _text(services, p.evidence)}
        for name, p in probes.items()
        if name in targets and targets[name].host == host
    }
    if own:
        services.store.presence.note_probes(own)


def _text(services: Services, text: str) -> str:
    return str(services.intake.clean(storable(text[: 2 * _LONGEST_TEXT])))[:_LONGEST_TEXT]

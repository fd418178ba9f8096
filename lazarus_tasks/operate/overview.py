"""How things stand: the health of Lazarus itself, and what waits for a person."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.operate import silences, targets
from lazarus_tasks.outage import breaker
from lazarus_tasks.stages.base import Services, heal_queue, queue_of
from lazarus_tasks.stages.notify import delivery
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.store.presence import served_by
from lazarus_tasks.watch import canary

Json = dict[str, Any]
RATE_PERIOD = timedelta(hours=24)
_COUNTS_UP_TO = 10_000
_MOST_SKEW = 0.25
_GRAVITY = ("healthy", "degraded", "unhealthy")
_FEW = 3
_STAGES = {
    "ingestion": {"lazarus.critical": "intake", "lazarus.dedup": "pipeline"},
    "detection": {"lazarus.detect": "pipeline"},
    "decision": {"lazarus.classify": "pipeline"},
}


def success_rate(rates: dict[str, Json]) -> float:
    attempts = sum(row["attempts"] for row in rates.values())
    return float(sum(row["successes"] for row in rates.values()) / attempts) if attempts else 0.0


class _Trouble(NamedTuple):
    why: str
    components: Sequence[str] = ()
    state: str = "unhealthy"
    # False for what explains a component's state, but is no fault of Lazarus's own.
    is_problem: bool = True


def health(services: Services) -> Json:
    store, settings = services.store, services.settings
    redis, mongo = store.redis_problem(), store.mongo_problem()
    troubles = [_Trouble(problem, ["storage"]) for problem in (redis, mongo) if problem]
    of_workers = [_Trouble("Redis is needed for it.", [*_STAGES, "healing"], is_problem=False)]
    worst = {action: "CLOSED" for t in settings.targets.values() for action in sorted(t.actions())}
    stats: Json = {"errorsIngested": None, "healingSuccessRate": None, "pendingActions": None}
    with suppress(*STORE_ERRORS):
        if not redis:
            of_workers = [*_workers(services), *_breakers(services, worst)]
            stats["errorsIngested"] = store.batches.counters().get("errors", 0)
            stats["batchesWaiting"] = store.parcels.count() + store.batches.backlog()["batches"]
        if not mongo:
            rates = store.history.running_rates(utcnow() - RATE_PERIOD)
            stats["healingSuccessRate"] = success_rate(rates)
            stats["pendingActions"] = store.incidents.count_live()
    troubles += of_workers
    problems = list(dict.fromkeys(each.why for each in troubles if each.is_problem))
    components, reasons = {}, {}
    for name in (*_STAGES, "healing", "storage"):
        own = [each for each in troubles if name in each.components]
        components[name] = max((each.state for each in own), key=_GRAVITY.index, default="healthy")
        reasons[name] = list(dict.fromkeys(each.why for each in own))
    status = (
        "unhealthy" if "unhealthy" in components.values() else "degraded" if problems else "healthy"
    )
    return {
        "status": status,
        "components": components,
        "reasons": reasons,
        "circuitBreakers": worst,
        "stats": stats,
        "problems": problems,
    }


def status(services: Services, with_lists: bool = True) -> Json:
    """What can still be known while a store is away is still shown."""
    store = services.store
    shown: Json = health(services) | {
        "mode": services.settings.mode,
        "configProblem": services.live.problem,
        "configWaiting": services.live.waiting,
    }
    if shown["components"]["storage"] != "healthy":
        return shown
    pause = store.targets.pause()
    open_ones = (status for status in IncidentStatus if status is not IncidentStatus.RESOLVED)
    if with_lists:
        waiting = store.incidents.action_page({}, ActionStatus.AWAITING_APPROVAL, 50, None)
        shown |= {
            "awaitingApproval": [action.as_json() for action in waiting.items],
            "moreAwaitingApproval": waiting.next is not None,
            "targets": targets.listing(services),
            "silences": silences.listing(services),
        }
    return shown | {
        "paused": pause and pause.as_json(),
        "workers": store.presence.members(),
        "openIncidents": {
            status: store.incidents.count_with_status(status, _COUNTS_UP_TO) for status in open_ones
        },
        "countsUpTo": _COUNTS_UP_TO,
        "failingChannels": delivery.failing(services),
        "unmatchedComponents": store.incidents.unmatched_components(),
        "deadLetters": {
            "count": store.dead_letters.count(),
            "latest": store.dead_letters.page(5).items,
        },
    }


def _workers(services: Services) -> Iterator[_Trouble]:
    members = services.store.presence.members()
    served = served_by(members)
    for component, needs in _STAGES.items():
        for role in (role for queue, role in needs.items() if queue not in served):
            why = f"No {role} worker is alive; start `lazarus worker {role}`."
            yield _Trouble(why, [component])
    healers = any(queue.startswith(heal_queue("", None)) for queue in served)
    unserved = {
        queue_of(t): t for t in services.settings.targets.values() if queue_of(t) not in served
    }
    if not healers:
        yield _Trouble("No heal worker is alive; start `lazarus worker heal`.", ["healing"])
    for target in unserved.values() if healers else ():
        command = services.settings.worker_command(target)
        host = services.settings.token_host(target)
        what = f"No worker can heal {target.name}"
        if host and not any(member.get("host") == host for member in members):
            what = f"The host {host} is not connected"
        elif host:
            command = f"lazarus worker {target.kind}"
        yield _Trouble(f"{what}; start `{command}`.", ["healing"], "degraded")
    if healers and "lazarus.notify" not in served:
        yield _Trouble("No worker sends notifications; start `lazarus worker notify`.")
    if not any("scheduler" in member["roles"] for member in members):
        yield _Trouble("No scheduler is alive; start `lazarus scheduler`.")
    for member in members:
        for mismatch in member.get("mismatches", ()):
            yield _Trouble(mismatch, ["healing"], "degraded")
        if member.get("problem"):
            yield _Trouble(member["problem"], ["ingestion"], "degraded")
    stuck = canary.stuck_in(services.store)
    if stuck and any(stuck in member["roles"] or stuck == "heal" for member in members):
        blocked = {"intake": ["ingestion"], "pipeline": list(_STAGES), "heal": []}[stuck]
        if blocked or healers:
            yield _Trouble(canary.complaint(stuck), blocked)
    yield from map(_Trouble, _skewed_clocks(members))
    if refusal := services.store.presence.refusal():
        yield _Trouble(refusal)


def _breakers(services: Services, worst: dict[str, str]) -> Iterator[_Trouble]:
    """It also notes each action's worst breaker in `worst`."""
    tripped = []
    for (action, name), state in targets.breakers(services).items():
        kind = action.partition(".")[0]
        worst[kind] = breaker.worse(worst.get(kind, state), state)
        if state == "OPEN":
            tripped.append(f"{kind} on {name}")
    if tripped:
        more = f" and {len(tripped) - _FEW:,} more" if len(tripped) > _FEW else ""
        why = f"The circuit breaker is open for {', '.join(tripped[:_FEW])}{more}."
        yield _Trouble(why, ["healing"], "degraded", is_problem=False)


def _skewed_clocks(members: list[Json]) -> list[str]:
    skews = {
        member.get("host") or member["name"].partition("@")[2]: member["skew"]
        for member in members
        if abs(member.get("skew", 0)) > _MOST_SKEW
    }
    return [
        f"The clock of {machine} is {spell(timedelta(seconds=abs(skew)))} "
        f"{'ahead of' if skew > 0 else 'behind'} Redis's, so its countdowns and leases are off. "
        "Synchronise both with NTP."
        for machine, skew in skews.items()
    ]

"""How things stand: health, targets, and what waits for a person."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import ActionStatus, IncidentStatus
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.operate import silences
from lazarus_tasks.outage import breaker, guards, planning
from lazarus_tasks.settings.target import Target, worker_command
from lazarus_tasks.stages.base import Services, heal_queue, queue_of
from lazarus_tasks.stages.notify import delivery
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch import canary

Json = dict[str, Any]
RATE_PERIOD = timedelta(hours=24)
# Longer than a probe that hangs takes to give up.
_STALE_AFTER = timedelta(seconds=15)
_COUNTS_UP_TO = 10_000
_MOST_SKEW = 0.25
_STAGES = {
    "ingestion": {"lazarus.critical": "intake", "lazarus.dedup": "pipeline"},
    "detection": {"lazarus.detect": "pipeline"},
    "decision": {"lazarus.classify": "pipeline"},
}


def breakers(services: Services) -> dict[tuple[str, str], str]:
    """By action and target."""
    limits, now = services.settings.circuit_breaker, utcnow()
    stored = services.store.breakers.all().items()
    return {key: breaker.as_of(state, limits, now).state for key, state in stored}


def success_rate(rates: dict[str, Json]) -> float:
    attempts = sum(row["attempts"] for row in rates.values())
    return float(sum(row["successes"] for row in rates.values()) / attempts) if attempts else 0.0


def health(services: Services) -> Json:
    store, settings = services.store, services.settings
    redis, mongo = store.redis_problem(), store.mongo_problem()
    problems = [problem for problem in (redis, mongo) if problem]
    components = dict.fromkeys((*_STAGES, "healing"), "unhealthy")
    components["storage"] = "unhealthy" if problems else "healthy"
    worst = {action: "CLOSED" for t in settings.targets.values() for action in sorted(t.actions())}
    stats: Json = {"errorsIngested": None, "healingSuccessRate": None, "pendingActions": None}
    with suppress(*STORE_ERRORS):
        if not redis:
            components |= _workers(services, problems)
            for (action, _), state in breakers(services).items():
                kind = action.partition(".")[0]
                worst[kind] = breaker.worse(worst.get(kind, state), state)
            stats["errorsIngested"] = store.batches.counters().get("errors", 0)
            stats["batchesWaiting"] = store.parcels.count() + store.batches.backlog()["batches"]
        if not mongo:
            rates = store.history.running_rates(utcnow() - RATE_PERIOD)
            stats["healingSuccessRate"] = success_rate(rates)
            stats["pendingActions"] = store.incidents.count_live()
    status = (
        "unhealthy" if "unhealthy" in components.values() else "degraded" if problems else "healthy"
    )
    if "OPEN" in worst.values() and components["healing"] == "healthy":
        components["healing"] = "degraded"
    return {
        "status": status,
        "components": components,
        "circuitBreakers": worst,
        "stats": stats,
        "problems": problems,
    }


def targets(services: Services) -> list[Json]:
    settings, store, now = services.settings, services.store, utcnow()
    states, probes = store.targets.all(), store.presence.probes()
    beats, served = store.presence.heartbeats(), store.presence.served_queues()
    by_target: dict[str, dict[str, str]] = {}
    for (action, name), state_name in breakers(services).items():
        by_target.setdefault(name, {})[action] = state_name
    shown, inputs = [], services.inputs()
    for name in sorted({*settings.targets, *states}):
        if (target := settings.target(name)) is None:
            continue
        state, budget = states.get(name) or TargetState(id=name), guards.budget_of(settings, target)
        shown.append(
            {
                "name": name,
                "kind": target.kind,
                "host": target.host,
                "mode": "observe" if planning.observes(settings, target) else "act",
                "hasWorker": queue_of(target) in served,
                "probe": _reading(probes.get(name), target, now),
                "lastHeartbeat": beats.get(name),
                "breakers": by_target.get(name, {}),
                "budget": {
                    "used": len(guards.spent(state, budget, now)),
                    "max": budget.max,
                    "perSeconds": budget.per.total_seconds(),
                },
                "halt": state.halt and state.halt.as_json(),
                "holds": [
                    hold.as_json() for hold in state.holds if hold.until and hold.until > now
                ],
                "silences": [silence.as_json() for silence in inputs.silences_on(name)],
                "lease": state.lease.as_json() if state.lease and guards.busy(state, now) else None,
                "demoted": list(guards.demoted(state).values()),
            }
        )
    return shown


def _reading(probe: Json | None, target: Target, now: datetime) -> Json | None:
    if not (probe and target.watch):
        return None
    age = now - datetime.fromisoformat(probe["at"])
    slowest = target.probe.timeout if target.probe else timedelta()
    if age <= 2 * target.watch + slowest + _STALE_AFTER:
        return probe | {"stale": False}
    evidence = f"nothing has probed it for {spell(age)}; back then: {probe['evidence']}"
    return probe | {"stale": True, "fault": "cannot tell", "evidence": evidence}


def status(services: Services) -> Json:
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
    waiting = store.incidents.action_page({}, ActionStatus.AWAITING_APPROVAL, 50, None)
    open_ones = (status for status in IncidentStatus if status is not IncidentStatus.RESOLVED)
    return shown | {
        "paused": pause and pause.as_json(),
        "workers": store.presence.members(),
        "openIncidents": {
            status: store.incidents.count_with_status(status, _COUNTS_UP_TO) for status in open_ones
        },
        "awaitingApproval": [action.as_json() for action in waiting.items],
        "moreAwaitingApproval": waiting.next is not None,
        "countsUpTo": _COUNTS_UP_TO,
        "targets": targets(services),
        "silences": silences.listing(services),
        "failingChannels": delivery.failing(services),
        "unmatchedComponents": store.incidents.unmatched_components(),
        "deadLetters": {
            "count": store.dead_letters.count(),
            "latest": store.dead_letters.page(5).items,
        },
    }


def _workers(services: Services, problems: list[str]) -> dict[str, str]:
    members = services.store.presence.members()
    served = {queue for member in members for queue in member.get("queues", ())}
    components = {}
    for component, needs in _STAGES.items():
        missing = [role for queue, role in needs.items() if queue not in served]
        components[component] = "unhealthy" if missing else "healthy"
        problems += [
            f"No {role} worker is alive; start `lazarus worker {role}`." for role in missing
        ]
    healers = any(queue.startswith(heal_queue("", None)) for queue in served)
    unserved = {
        queue_of(t): t for t in services.settings.targets.values() if queue_of(t) not in served
    }
    components["healing"] = "unhealthy" if not healers else "degraded" if unserved else "healthy"
    if not healers:
        problems.append("No heal worker is alive; start `lazarus worker heal`.")
    for target in unserved.values() if healers else ():
        problems.append(f"No worker can heal {target.name}; start `{worker_command(target)}`.")
    if healers and "lazarus.notify" not in served:
        problems.append("No worker sends notifications; start `lazarus worker notify`.")
    if not any("scheduler" in member["roles"] for member in members):
        problems.append("No scheduler is alive; start `lazarus scheduler`.")
    for member in members:
        if member.get("problem"):
            problems.append(member["problem"])
            components["ingestion"] = "degraded"
    stuck = canary.stuck_in(services.store)
    if stuck and any(stuck in member["roles"] or stuck == "heal" for member in members):
        blocked = {"intake": ["ingestion"], "pipeline": list(_STAGES), "heal": []}[stuck]
        components |= dict.fromkeys(blocked, "unhealthy")
        problems += [canary.complaint(stuck)] if blocked or healers else []
    problems += _skewed_clocks(members)
    problems += filter(None, [services.store.presence.refusal()])
    problems[:] = dict.fromkeys(problems)
    return components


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

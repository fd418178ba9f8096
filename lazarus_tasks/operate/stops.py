"""What stops a target, and what holding, resuming, resetting and pausing would change."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from lazarus_tasks.model.outage import Obstacle, Reason
from lazarus_tasks.model.target import Stop, TargetState
from lazarus_tasks.operate.previews import Line, Preview, idle
from lazarus_tasks.outage import guards
from lazarus_tasks.stages.base import Services

_NAMED = 10


@dataclass(frozen=True)
class InForce:
    id: str
    target: str
    obstacle: Obstacle
    name: str
    by: str = ""
    reason: str = ""

    @property
    def text(self) -> str:
        whose = f" (by {self.by}{': ' if self.reason else ''}{self.reason})" if self.by else ""
        return self.name + whose


def in_force(state: TargetState, now: datetime) -> list[InForce]:
    def one(stop: Stop, obstacle: Obstacle, name: str) -> InForce:
        return InForce(stop.id, state.id, obstacle, f"{name} {state.id}", stop.by, stop.reason)

    found = [one(state.halt, Obstacle.HALT, "the halt of")] if state.halt else []
    found += [one(hold, Obstacle.HOLD, "the hold on") for hold in state.holds if hold.covers(now)]
    if state.lease and state.lease.phase == "orphaned":
        name = f"the interrupted heal's lease on {state.id}"
        found.append(InForce(state.lease.attempt_id, state.id, Obstacle.ORPHAN, name))
    return found


def lift(state: TargetState, only: Collection[str] | None, now: datetime) -> list[InForce]:
    """Holds that lie in the future stay."""
    lifted = [stop for stop in in_force(state, now) if only is None or stop.id in only]
    ids = {stop.id for stop in lifted}
    if state.halt and state.halt.id in ids:
        state.halt = None
    if state.lease and state.lease.attempt_id in ids:
        state.lease = None
    state.holds = [h for h in state.holds if h.id not in ids and (h.covers(now) or h.since > now)]
    return lifted


def on(services: Services, names: list[str], now: datetime) -> list[InForce]:
    states = services.store.targets.get_many(names).values()
    return [stop for state in states for stop in in_force(state, now)]


def resuming(services: Services, names: list[str], only: Collection[str] | None) -> Preview:
    """`names` are the target and then its instances."""
    inputs, name = services.inputs(names), names[0]
    lifted = [stop for each in names for stop in lift(inputs.target_state(each), only, inputs.now)]
    left = dict.fromkeys(
        stop.text
        for each in names
        for state in inputs.states_of(each)
        for stop in in_force(state, inputs.now)
    )
    lines = [f"This lifts {stop.text}" for stop in lifted] or ["Nothing is lifted"]
    if any(stop.obstacle is Obstacle.HALT for stop in lifted):
        lines.append("Its breakers close, and an emergency with no other halted target is resolved")
    if pause := inputs.pause():
        left[f"the pause of all healing (by {pause.by})"] = None
    lines += [f"Still in force: {text}" for text in list(left)[:_NAMED]]
    if lifted and not left:
        lines.append(f"Approved remedies that wait for {name} can then run")
    return Preview([Line(text) for text in lines], idle=not lifted)


def holding(services: Services, names: list[str], since: datetime, length: timedelta) -> Preview:
    inputs = services.inputs(names)
    target = inputs.settings.target(names[0])
    whole = target is not None and target.each and "/" not in names[0]
    what = f"any instance of {names[0]}" if whole else names[0]
    lines = [Line(f"No remedy starts on {what}, and only an emergency pages, for", span=length)]
    if since > inputs.now:
        lines.append(Line("That begins", since))
    states = [inputs.target_state(name) for name in names]
    if any(state.lease and state.lease.phase in ("applying", "pending") for state in states):
        lines.append(Line("A remedy is running now, and its step is left to finish"))
    held = [s for s in in_force(states[0], inputs.now) if s.obstacle is Obstacle.HOLD]
    return Preview(lines + [Line(f"Also in force: {stop.text}") for stop in held[:_NAMED]])


def resetting(services: Services, names: list[str]) -> Preview:
    inputs, store = services.inputs(names), services.store
    target = inputs.settings.target(names[0])
    assert target
    budget, states = guards.budget_of(inputs.settings, target), map(inputs.target_state, names)
    lines = [
        f"The breaker of {action} on {name} closes"
        for (action, name), breaker in sorted(store.breakers.all().items())
        if name in names and breaker.state != "CLOSED"
    ]
    for state in states:
        if used := len(guards.spent(state, budget, inputs.now)):
            lines.append(f"The budget of {state.id} goes from {used} of {budget.max} used to 0")
        lines += [f"{action} is trusted on {state.id} again" for action in guards.demoted(state)]
    lines = lines[:_NAMED] or ["No breaker is open and no budget is used"]
    lines.append("Earlier failures no longer count against its remedies")
    if store.incidents.open_with(target={"$in": names}, reason=Reason.OVER_BUDGET):
        lines.append("An outage that ran out of budget starts its ladder again, at once")
    return Preview([Line(text) for text in lines])


def pausing(services: Services) -> Preview:
    if pause := services.store.targets.pause():
        return idle(f"Healing has already been paused, by {pause.by}")
    lines = (
        "No remedy starts on any target until someone resumes",
        "A step that is running is left to finish",
        "Errors are still taken in, and people are still told",
    )
    return Preview([Line(text) for text in lines])


def unpausing(services: Services) -> Preview:
    if (pause := services.store.targets.pause()) is None:
        return idle("Healing is not paused")
    lifts = InForce(pause.id, "", Obstacle.PAUSE, "the pause", pause.by, pause.reason).text
    then = "Approved remedies that wait can then run, where no hold or halt stops them"
    return Preview([Line(f"This lifts {lifts}"), Line(then)])

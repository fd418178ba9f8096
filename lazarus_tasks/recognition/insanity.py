"""The last five minutes of what agents did, and the states in it that should be impossible.

INS-002 and INS-004 need a probe, so they are judged in `rechecks` and `outcomes`.
"""

from datetime import datetime, timedelta

from pydantic import Field

from lazarus_tasks.model.base import Record
from lazarus_tasks.model.batch import Finding, Group
from lazarus_tasks.model.enums import ErrorType, Severity
from lazarus_tasks.model.event import Signal

MEMORY = timedelta(minutes=5)
CASCADE_WINDOW = timedelta(seconds=60)
CASCADE_AGENTS = 3
# Without a task to go by, only an error this soon after a success contradicts it.
SAME_MOMENT = timedelta(seconds=3)
_MOST = 300

RULES = {
    "INS-001": (Severity.ERROR, "an agent reported success, then an error for the same work"),
    "INS-002": (Severity.CRITICAL, "the fault came back right after it was healed"),
    "INS-003": (Severity.CRITICAL, "several agents crashed at once"),
    "INS-004": (Severity.ERROR, "the browser was reported dead, but it answers"),
}


def finding(rule: str, key: str) -> Finding:
    severity, description = RULES[rule]
    return Finding(rule=rule, description=description, severity=severity, key=key)


class Sighting(Record):
    agent: str
    task: str = ""
    received: datetime
    occurred: datetime | None = None
    key: str = ""
    target: str | None = None
    count: int = 1
    judged: bool = False


class Context(Record):
    successes: list[Sighting] = Field(default_factory=list)
    errors: list[Sighting] = Field(default_factory=list)
    crashes: list[Sighting] = Field(default_factory=list)
    # A success has come that no look has covered yet.
    unreviewed: bool = False


def concerns_agents(group: Group) -> bool:
    return group.event.type is ErrorType.AGENT_CRASH or any(a for _, a, _ in group.reporters)


def task_of(context: dict[str, object]) -> str:
    task = context.get("taskId")
    return "" if task is None else str(task)[:100]


def remember_success(context: Context, signal: Signal) -> None:
    agent = str(signal.context.get("agentName") or signal.component)[:100]
    seen = Sighting(
        agent=agent,
        task=task_of(signal.context),
        received=signal.timestamp,
        occurred=signal.occurred_at,
    )
    context.successes.append(seen)
    context.unreviewed = True


def remember_error(context: Context, group: Group) -> None:
    """Also tells the group how often its agent has crashed lately."""
    crash = group.event.type is ErrorType.AGENT_CRASH
    # Lazarus's own probe repeats itself for as long as one outage lasts.
    watched = group.hint.startswith("lazarus:")
    fallback = group.target or group.event.component
    work = list(dict.fromkeys((agent or fallback, task) for _, agent, task in group.reporters))
    for agent, task in work:
        seen = Sighting(
            agent=agent,
            task=task,
            # A group's first report is the one that is surely no later than each reporter's own.
            received=group.event.timestamp,
            occurred=group.event.occurred_at,
            key=group.key,
            target=group.target,
            count=int(group.opens_window) if watched else max(1, group.count // len(work)),
        )
        if group.event.severity.rank >= Severity.ERROR.rank:
            context.errors.append(seen)
        if crash:
            context.crashes.append(seen.model_copy())
    if crash:
        agents = {agent for agent, _ in work}
        counts = [sum(c.count for c in context.crashes if c.agent == agent) for agent in agents]
        group.agent_crashes = max(counts, default=0)


def forget(context: Context, now: datetime) -> None:
    for sightings in (context.successes, context.errors, context.crashes):
        sightings[:] = [seen for seen in sightings if now - seen.received < MEMORY][-_MOST:]


def contradictions(context: Context) -> list[Finding]:
    """INS-001, once for each error."""
    successes: dict[tuple[str, str], list[Sighting]] = {}
    for success in context.successes:
        successes.setdefault((success.agent, success.task), []).append(success)
    found = []
    for error in context.errors:
        earlier = successes.get((error.agent, error.task), ())
        if not error.judged and any(_contradicts(error, success) for success in earlier):
            error.judged = True
            found.append(finding("INS-001", error.key))
    context.unreviewed = False
    return found


def cascade(context: Context, now: datetime) -> list[Sighting]:
    """INS-003: the crashes of a cascade, when it starts and whenever another agent joins it."""
    recent = [crash for crash in context.crashes if now - crash.received < CASCADE_WINDOW]
    agents = {crash.agent for crash in recent}
    if len(agents) < CASCADE_AGENTS:
        return []
    known = {crash.agent for crash in recent if crash.judged}
    for crash in recent:
        crash.judged = True
    return recent if agents - known else []


def _contradicts(error: Sighting, success: Sighting) -> bool:
    if error.occurred and success.occurred:
        gap = error.occurred - success.occurred
    else:
        gap = error.received - success.received
    return timedelta(0) < gap <= (MEMORY if error.task else SAME_MOMENT)

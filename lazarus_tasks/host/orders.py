"""Carry out one order, with nothing but what this host's own configuration declares."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from lazarus_tasks.healers import Declined, Healer, HealError, Job
from lazarus_tasks.healers.examination import examine
from lazarus_tasks.healers.executors import executor_of
from lazarus_tasks.host.changes import Changes, OnCommand
from lazarus_tasks.host.uplink import Uplink
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.hosts import Order, Reply, Terms
from lazarus_tasks.outage import ladders
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.policy import Rung, Step
from lazarus_tasks.settings.schema import Settings

log = logging.getLogger("lazarus")
SNAPSHOTS = "snapshots"
# Lazarus reads these answers, and people read the others.
_AS_THEY_ARE = ("snapshot", "digest")


class Refused(LazarusError):
    pass


def carry_out(order: Order, uplink: Uplink, changes: Changes) -> Reply:
    if order.call == "outcome":
        return changes.outcome(order.effect or "")
    try:
        return _Errand(order, uplink, changes).run()
    except Refused as error:
        log.warning("%s: refused: %s", order.target, error)
        return Reply(status="refused", why=uplink.clean(str(error)))


class _Errand:
    def __init__(self, order: Order, uplink: Uplink, changes: Changes) -> None:
        self._order, self._uplink, self._changes = order, uplink, changes
        self._settings = uplink.settings
        healer = self._settings.target(order.target)
        if not isinstance(healer, Healer) or healer.host != uplink.host:
            name = order.target.partition("/")[0]
            raise Refused(f"its configuration does not declare {name} with `host: {uplink.host}`")
        self._healer, self._instance = healer, order.target.partition("/")[2]
        self._state_dir = uplink.home.target_dir(healer.name)

    def run(self) -> Reply:
        call, terms, healer = self._order.call, self._order.terms, self._healer
        if call == "health":
            one = healer.as_instance(self._instance) if self._instance else healer
            return self._reply(lambda: one.health(self._state_dir))
        if call == "examine":
            return self._reply(self._examine)
        if terms is None:
            raise Refused(f"the order to {call} names no plan")
        job = self._job(terms)
        executor = executor_of(healer, job.step, terms.follows_a_change, terms.is_last)
        if call in ("apply", "rollback"):
            return self._change(getattr(executor, call), job)
        on = healer if call in ("evidence", "prepare", "preview") else executor
        reply = self._reply(lambda: getattr(on, call)(job))
        if call == "snapshot" and reply.value is not None:
            self._uplink.journal.put(SNAPSHOTS, job.attempt_id, reply.value)
        return reply

    def _examine(self) -> dict[str, Any]:
        found = examine(self._settings, self._uplink.home, self._healer)
        return found | {"problems": [*found["problems"], *self._mismatches()]}

    def _mismatches(self) -> list[str]:
        return [said for said in self._uplink.mismatches() if said.split()[0] == self._healer.name]

    def _job(self, terms: Terms) -> Job:
        if (step := _find(self._settings, self._healer, terms)) is None:
            differs = "".join(f". {said.rstrip('.')}" for said in self._mismatches())
            raise Refused(f"its configuration does not have the plan that was approved{differs}")
        self._check_parameters(terms.parameters)
        return Job(
            step=step,
            event=terms.event,
            settings=self._settings,
            incident_id=terms.incident_id,
            action_id=terms.action_id,
            attempt_id=terms.attempt_id,
            state_dir=self._state_dir,
            instance=self._instance,
            parameters=terms.parameters,
            # Its own copy, since a snapshot may name paths.
            snapshot=self._uplink.journal.get(SNAPSHOTS, terms.attempt_id),
            answer=terms.answer,
        )

    def _check_parameters(self, given: dict[str, str]) -> None:
        allowed: dict[str, list[str]] = defaultdict(list)
        for rung in _rungs(self._settings, self._healer, None):
            for name, values in rung.parameters.items():
                allowed[name] += values
        for name in ("release", "from"):
            allowed[name] += self._uplink.releases(self._healer.name)
        for name, value in given.items():
            if value not in allowed[name]:
                raise Refused(f"it has not declared, or seen live, {name}={value[:100]}")

    def _change(self, change: Callable[[Job], Any], job: Job) -> Reply:
        order, healer, undoes = self._order, self._healer, self._order.call == "rollback"
        assert order.terms
        if order.effect is None:
            raise Refused(f"the order to {order.call} names no change")
        if undoes and job.snapshot is None:
            raise Refused("it has no snapshot of that attempt")
        observes = (healer.mode or self._settings.mode) == "observe"
        if observes and not undoes and not self._cleans_up(job.step):
            raise Refused("its configuration says `mode: observe`")

        def make(on_command: OnCommand) -> Reply:
            what = job.step.name or job.action
            log.info("%s: %s %s", order.target, "rolls back" if undoes else "applies", what)
            output: list[str] = []
            told = replace(job, on_command=on_command, on_output=output.append)
            reply = self._reply(lambda: change(told))
            reply.output = self._uplink.clean("".join(output))
            log.info("%s: %s: %s", order.target, what, reply.why or "done")
            return reply

        timeout = (job.step.timeout or healer.timeout).total_seconds()
        return self._changes.make(order.effect, order.target, job.attempt_id, timeout, make)

    def _cleans_up(self, step: Step) -> bool:
        rungs = _rungs(self._settings, self._healer, None)
        return any(step is other for rung in rungs for other in rung.finally_)

    def _reply(self, call: Callable[[], Any]) -> Reply:
        try:
            value = to_jsonable_python(call(), fallback=str)
        except LazarusError as error:
            final = isinstance(error, HealError) and error.final
            why, declined = self._uplink.clean(str(error)), isinstance(error, Declined)
            return Reply(status="failed", why=why, final=final, declined=declined)
        except Exception as error:
            log.exception("A healer raised an unexpected error")
            why = f"the healer raised {type(error).__name__}: {error}"
            return Reply(status="failed", why=self._uplink.clean(why))
        is_directive = isinstance(value, dict) and "arguments" in value
        if self._order.call not in _AS_THEY_ARE and not is_directive:
            value = redact(value, self._settings.security.patterns)
        return Reply(status="done", value=value)


def _rungs(settings: Settings, healer: Healer, terms: Terms | None) -> list[Rung]:
    """Those for the order's fault first, since a step may look at the rung around it."""
    own = settings.ladders | healer.ladders
    first = own.get(terms.event.type, []) if terms else []
    by_name = map(ladders.off_ladder, sorted(ladders.actions_of(healer)))
    return [*first, *(rung for rungs in own.values() for rung in rungs), *by_name]


def _find(settings: Settings, healer: Healer, terms: Terms) -> Step | None:
    possible = ladders.actions_of(healer)
    for rung in _rungs(settings, healer, terms):
        steps = rung.steps[terms.number : terms.number + 1] if terms.plan else rung.steps
        for step in steps:
            able = step.is_own or step.action in possible
            same = able and ladders.planned(healer, step).digest == terms.step
            if same and terms.plan in (None, ladders.digest_of(healer, rung)):
                return step
    return None

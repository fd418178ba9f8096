"""A step that `lazarus host` carries out.

Orders may be lost, late or repeated, so none permits a change by itself. The worker offers the
change in the target's lease. The host claims it there, once, just before it acts, and the worker
can take back only an offer that nobody has claimed. So a change is surely not made, or else one
known process can say what became of it.
"""

from dataclasses import dataclass
from typing import Any

from lazarus_tasks.healers import Applied, Ask, Healer, Job, Reading
from lazarus_tasks.model.base import LazarusError, ulid, utcnow
from lazarus_tasks.model.hosts import Call, Claim, Order, Reply, Terms
from lazarus_tasks.model.remedy import Action
from lazarus_tasks.model.target import Effect, TargetState
from lazarus_tasks.outage import guards
from lazarus_tasks.stages import hosts
from lazarus_tasks.stages.base import Services
from lazarus_tasks.stages.hosts import HostAway

# A change that takes longer is asked after from time to time, and holds no thread.
_PATIENCE = 10
_ENDED = ("done", "failed", "untouched", "interrupted")


class Unfinished(LazarusError):
    """The host has claimed the change, and has yet to say how it ended."""


class Interrupted(LazarusError):
    """The change may have been made, and no result will come."""


@dataclass(frozen=True)
class RemoteStep:
    """Answers the same calls as a healer."""

    services: Services
    healer: Healer
    target: str
    action: Action
    # The fields of `Terms` that a job does not hold.
    place: dict[str, Any]

    def check(self, job: Job) -> Reading:
        return self._reading("check", job)

    def verify(self, job: Job) -> Reading:
        return self._reading("verify", job)

    def evidence(self, job: Job) -> dict[str, str]:
        return dict(self._ask("evidence", job))

    def prepare(self, job: Job) -> None:
        self._ask("prepare", job)

    def preview(self, job: Job) -> str | None:
        diff: str | None = self._ask("preview", job)
        return diff

    def snapshot(self, job: Job) -> dict[str, Any] | None:
        taken: dict[str, Any] | None = self._ask("snapshot", job)
        return taken

    def digest(self, job: Job) -> str | None:
        state: str | None = self._ask("digest", job)
        return state

    def apply(self, job: Job) -> Applied | Ask:
        done: Applied | Ask = self._change("apply", job, self._attempt_id, _PATIENCE)
        return done

    def rollback(self, job: Job) -> str | Ask:
        effect, seconds = self._attempt_id, float(_PATIENCE)
        if not self.action.undoes:
            # It is the end of a failed attempt, which cannot be taken up again later.
            effect, seconds = f"{effect}-undo", self._longest(job)
        done: str | Ask = self._change("rollback", job, effect, seconds)
        return done

    def outcome(self, job: Job) -> Applied | Ask | str:
        """Of the attempt's own change, which was offered earlier."""
        order = Order(id=ulid(), call="outcome", target=self.target, effect=self._attempt_id)
        reply = hosts.exchange(self.services, self._host, order, _PATIENCE)
        done: Applied | Ask | str = self._settle(order, job, reply)
        return done

    @property
    def _host(self) -> str:
        assert self.healer.host
        return self.healer.host

    @property
    def _attempt_id(self) -> str:
        assert self.action.attempt_id
        return self.action.attempt_id

    def _longest(self, job: Job) -> float:
        return self.healer.longest(job).total_seconds()

    def _terms(self, job: Job) -> Terms:
        keys = ("event", "incident_id", "action_id", "attempt_id", "parameters", "answer")
        return Terms(**self.place, **{key: getattr(job, key) for key in keys})

    def _ask(self, call: Call, job: Job) -> Any:
        terms = self._terms(job)
        return hosts.ask(self.services, self.healer, self.target, call, terms, self._longest(job))

    def _reading(self, call: Call, job: Job) -> Reading:
        reading: Reading = self._ask(call, job)
        return reading

    def _change(self, call: Call, job: Job, effect: str, seconds: float) -> Any:
        def offer(state: TargetState) -> bool:
            lease = state.lease
            if not (lease and lease.attempt_id == self._attempt_id and lease.phase == "applying"):
                return False
            # A worker that was frozen must not offer again what its successor has had done.
            if not (lease.effect and lease.effect.id == effect):
                winds_down = self.action.cleanup or effect != self._attempt_id
                lease.effect = Effect(id=effect, despite_stops=winds_down)
            return True

        if not self.services.store.targets.change(self.target, offer):
            raise HostAway("its lease ran out")
        terms = self._terms(job)
        order = Order(id=ulid(), call=call, target=self.target, terms=terms, effect=effect)
        return self._settle(order, job, hosts.exchange(self.services, self._host, order, seconds))

    def _settle(self, order: Order, job: Job, reply: Reply | None) -> Any:
        """Raises HostAway or HostRefuses only if the change was not made, and never will be."""

        def close(state: TargetState) -> Effect | None:
            lease = state.lease
            if not (lease and lease.attempt_id == self._attempt_id and lease.phase != "between"):
                raise Interrupted("its lease was lifted")
            effect = lease.effect if lease.effect and lease.effect.id == order.effect else None
            if effect and (effect.ticket is None or _ends(effect, reply)):
                effect.open = False
            return effect

        effect = self.services.store.targets.change(self.target, close)
        if effect is None or effect.ticket is None:
            if reply and reply.status == "refused":
                hosts.value_of(self._host, order.call, reply)
            raise HostAway(f"the host {self._host} did not take it up")
        if reply is None or reply.status in ("running", "refused"):
            raise Unfinished(f"the host {self._host} has not said how it ended")
        if not _ends(effect, reply) or reply.status == "interrupted":
            raise Interrupted(f"the host {self._host} was lost meanwhile")
        if reply.status == "untouched":
            raise HostAway(f"the host {self._host} was cut off just before it would have begun")
        if job.on_output and reply.output:
            job.on_output(reply.output)
        return hosts.value_of(self._host, order.call, reply)


def _ends(effect: Effect, reply: Reply | None) -> bool:
    """Only the process that has claimed a change can speak for it."""
    return reply is not None and reply.status in _ENDED and reply.ticket == effect.ticket


def grant(services: Services, claim: Claim) -> bool:
    """For the server: true for one claim of an open offer, unless healing has been stopped."""
    inputs = services.inputs()
    stop = guards.stopped(inputs.pause(), inputs.states_of(claim.target), inputs.now)

    def take(state: TargetState) -> bool:
        lease, now = state.lease, utcnow()
        if not (lease and lease.phase == "applying" and now < lease.expires_at):
            return False
        effect = lease.effect
        if not (effect and effect.id == claim.effect and effect.open):
            return False
        if effect.ticket not in (None, claim.ticket):
            return False
        if not effect.despite_stops and (stop or guards.stopped(None, [state], now)):
            return False
        effect.ticket = claim.ticket
        return True

    return services.store.targets.change(claim.target, take)


def has_ended(services: Services, host: str, target: str, effect: Effect) -> bool:
    """Whether nothing of a change can still be running, once no claim can be granted."""
    if not effect.may_be_running:
        return True
    order = Order(id=ulid(), call="outcome", target=target, effect=effect.id)
    return _ends(effect, hosts.exchange(services, host, order, _PATIENCE))

"""Ask a `lazarus host` to carry out one of a healer's calls, and wait for its reply."""

import threading
import time
from contextlib import suppress
from typing import Any

from lazarus_tasks.healers import Declined, Healer, HealError, Reading
from lazarus_tasks.healers.executors import read_answer
from lazarus_tasks.model.base import LazarusError, ulid
from lazarus_tasks.model.hosts import Call, Order, Reply, Terms
from lazarus_tasks.stages.base import Services
from lazarus_tasks.store.connection import STORE_ERRORS

_LOOK_EVERY = 1.0
_SLACK = 30


class HostAway(LazarusError):
    """It did not answer, and has changed nothing."""


class HostRefuses(HealError):
    """Its own configuration does not allow what was asked."""


def is_ours(services: Services, healer: Healer) -> bool:
    """Whether this process heals the target, by itself or through the target's host."""
    return services.host == (None if services.settings.token_host(healer) else healer.host)


def exchange(services: Services, host: str, order: Order, seconds: float) -> Reply | None:
    """None if the host is away, or has not replied in that time."""
    store, replied, deadline = services.store, threading.Event(), time.monotonic() + seconds
    reply = None
    with store.orders.new_reply.heard(order.id, replied.set):
        try:
            while (reply := store.orders.ask(host, order)) is None:
                if time.monotonic() > deadline or not store.presence.host(host):
                    break
                replied.wait(_LOOK_EVERY)
                replied.clear()
        finally:
            if reply is None:
                with suppress(*STORE_ERRORS):
                    store.orders.withdraw(host, order.id)
    return reply


def ask(
    services: Services,
    healer: Healer,
    name: str,
    call: Call,
    terms: Terms | None = None,
    seconds: float | None = None,
) -> Any:
    """For the calls that leave the target as it is."""
    assert healer.host
    seconds = seconds or (healer.timeout + healer.ready_within).total_seconds() + _SLACK
    order = Order(id=ulid(), call=call, target=name, terms=terms)
    if reply := exchange(services, healer.host, order, seconds):
        return value_of(healer.host, call, reply)
    if services.store.presence.host(healer.host):
        raise HealError(f"the host {healer.host} did not end its {call} within {seconds:g}s")
    raise HostAway(f"the host {healer.host} is away")


def value_of(host: str, call: Call, reply: Reply) -> Any:
    if reply.status == "refused":
        raise HostRefuses(f"the host {host} refuses it: {reply.why}", final=True)
    if reply.status != "done":
        raise (Declined if reply.declined else HealError)(reply.why, final=reply.final)
    try:
        return read_answer(call, reply.value)
    except ValueError:
        advice = "give it the server's version of Lazarus"
        raise HealError(f"the {call} from {host} cannot be read; {advice}", final=True) from None


def health(services: Services, healer: Healer, name: str) -> Reading:
    try:
        reading: Reading = ask(services, healer, name, "health")
    except (HostAway, HealError) as error:
        return Reading.leave_alone(str(error))
    return reading

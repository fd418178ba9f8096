"""The circuit breaker, one for each action and target."""

from datetime import datetime

from lazarus_tasks.model.target import Breaker
from lazarus_tasks.settings.pipeline import CircuitBreaker


def as_of(breaker: Breaker, limits: CircuitBreaker, now: datetime) -> Breaker:
    """Half-open starts afresh too, or trial calls that never reported would block it for good."""
    since = breaker.changed_at
    if breaker.state != "CLOSED" and since and now >= since + limits.reset_timeout_ms:
        update = {"state": "HALF_OPEN", "half_open_calls": 0, "changed_at": now}
        return breaker.model_copy(update=update)
    return breaker


def admit(
    breaker: Breaker, limits: CircuitBreaker, now: datetime
) -> tuple[Breaker, datetime | None]:
    """None lets the call through; a time says when to ask again."""
    breaker = as_of(breaker, limits, now)
    if breaker.state == "CLOSED":
        return breaker, None
    if breaker.state == "HALF_OPEN" and breaker.half_open_calls < limits.half_open_max_calls:
        return breaker.model_copy(update={"half_open_calls": breaker.half_open_calls + 1}), None
    return breaker, (breaker.changed_at or now) + limits.reset_timeout_ms


def record(
    breaker: Breaker, result_id: str, worked: bool, limits: CircuitBreaker, now: datetime
) -> Breaker:
    if breaker.last_result == result_id:
        return breaker
    if worked:
        return Breaker(last_result=result_id)
    failures = breaker.failures + 1
    opens = breaker.state != "CLOSED" or failures >= limits.failure_threshold
    state = opened(now) if opens else Breaker()
    return state.model_copy(update={"failures": failures, "last_result": result_id})


def worse(one: str, other: str) -> str:
    return max(one, other, key=("CLOSED", "HALF_OPEN", "OPEN").index)


def opened(now: datetime) -> Breaker:
    return Breaker(state="OPEN", changed_at=now)

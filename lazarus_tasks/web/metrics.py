"""Prometheus metrics. They are read from the stores, so every server gives the whole picture."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import ActionType, Outcome
from lazarus_tasks.notify import channels
from lazarus_tasks.operate import overview
from lazarus_tasks.operate.targets import breakers
from lazarus_tasks.outage import breaker
from lazarus_tasks.stages.base import Services
from lazarus_tasks.stages.heal.ending import DURATION_BUCKETS_MS
from lazarus_tasks.stages.notify import delivery
from lazarus_tasks.store.connection import STORE_ERRORS
from lazarus_tasks.watch.watchdog import roles_alive

_BREAKER_VALUES = {"CLOSED": 0, "HALF_OPEN": 2, "OPEN": 1}
_BY_TYPE = "lazarus_errors_by_type"


@dataclass
class _Scrape:
    services: Services

    def collect(self) -> Iterator[Metric]:
        """What an absent store holds is left out, since a zero would read as a reset."""
        up = GaugeMetricFamily("lazarus_store_up", "Whether the store answers.", labels=["store"])
        store = self.services.store
        for name, problem, read in (
            ("redis", store.redis_problem, _from_redis),
            ("mongodb", store.mongo_problem, _from_mongo),
        ):
            found: list[Metric] = []
            with suppress(*STORE_ERRORS):
                found = [] if problem() else list(read(self.services))
            up.add_metric([name], bool(found))
            yield from found
        yield up


def render(services: Services) -> bytes:
    # The library appends _total to every counter, and this one's name is fixed without it.
    text = generate_latest(_Scrape(services)).decode()
    return text.replace(f"{_BY_TYPE}_total", _BY_TYPE).encode()


def _from_redis(services: Services) -> Iterator[Metric]:
    counters = services.store.batches.counters()
    yield CounterMetricFamily(
        "lazarus_errors_ingested", "Errors taken in, repeats included.", counters.get("errors", 0)
    )
    by_type = CounterMetricFamily(_BY_TYPE, "Errors taken in, by type.", labels=["type"])
    for kind in services.settings.types:
        by_type.add_metric([kind.value], counters.get(f"errors:{kind}", 0))
    yield by_type
    yield from _attempts(services, counters)
    yield _scores(counters)
    yield _breakers(services)
    workers = GaugeMetricFamily("lazarus_worker_up", "Whether one is alive.", labels=["role"])
    for role, alive in roles_alive(services).items():
        workers.add_metric([role], alive)
    yield workers


def _attempts(services: Services, counters: dict[str, int]) -> Iterator[Metric]:
    attempts = CounterMetricFamily(
        "lazarus_healing_attempts", "Attempts that have ended.", labels=["action", "outcome"]
    )
    durations = HistogramMetricFamily(
        "lazarus_healing_duration_ms", "How long attempts took, in ms.", labels=["action"]
    )
    # Series start at zero, so that `increase` sees an action's first attempt.
    declared = {a for target in services.settings.targets.values() for a in target.actions()}
    tried = {name.split(":")[1] for name in counters if name.startswith("attempts:")}
    edges = [*map(str, DURATION_BUCKETS_MS), "+Inf"]
    for action in sorted({*declared, *tried, ActionType.RESTART_SERVICE.value}):
        for outcome in Outcome:
            count = counters.get(f"attempts:{action}:{outcome}", 0)
            attempts.add_metric([action, outcome.value], count)
        within = accumulate(counters.get(f"duration:{action}:{edge}", 0) for edge in edges)
        total = counters.get(f"duration:{action}:sum", 0)
        durations.add_metric([action], list(zip(edges, within, strict=True)), total)
    yield from (attempts, durations)


def _scores(counters: dict[str, int]) -> Metric:
    """They are counted by the hundredth."""
    seen = [(min(int(k[6:]), 100), n) for k, n in counters.items() if k.startswith("score:")]
    buckets = [
        (str(edge / 100), sum(n for score, n in seen if score <= edge))
        for edge in range(0, 101, 10)
    ]
    return HistogramMetricFamily(
        "lazarus_anomaly_score",
        "The anomaly score of each error.",
        [*buckets, ("+Inf", buckets[-1][1])],
        sum(score * n for score, n in seen) / 100,
    )


def _breakers(services: Services) -> Metric:
    """Senders name instances, so each declared target shows only the worst of its own."""
    targets = services.settings.targets
    worst = {(a, name): "CLOSED" for name, target in targets.items() for a in target.actions()}
    for (action, name), state in breakers(services).items():
        if (key := (action, name.partition("/")[0]))[1] in targets:
            worst[key] = breaker.worse(worst.get(key, state), state)
    gauge = GaugeMetricFamily(
        "lazarus_circuit_breaker_state",
        "0 is closed, 1 open and 2 half open.",
        labels=["action", "target"],
    )
    for (action, name), state in sorted(worst.items()):
        gauge.add_metric([str(action), name], _BREAKER_VALUES[state])
    return gauge


def _from_mongo(services: Services) -> Iterator[Metric]:
    store = services.store
    yield GaugeMetricFamily(
        "lazarus_healing_success_rate",
        "The share of the last day's attempts that were verified and lasted; 0 with none.",
        overview.success_rate(store.history.running_rates(utcnow() - overview.RATE_PERIOD)),
    )
    yield GaugeMetricFamily(
        "lazarus_queue_size", "Actions that wait or run.", store.incidents.count_live()
    )
    failing = GaugeMetricFamily(
        "lazarus_channel_failing", "Whether it is refusing notices.", labels=["channel"]
    )
    names = {channel["name"] for channel in delivery.failing(services)}
    for name in channels.active(services.settings):
        failing.add_metric([name], name in names)
    yield failing

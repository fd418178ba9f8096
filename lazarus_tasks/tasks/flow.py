"""The whole flow: each task hands ids to a stage, and publishes what the stage says is next.

ingest    redacts and stores a parcel of `send_task` reports (`collector`), and wakes dedup
dedup     counts them, and wakes detect
detect    finds surges, streaks and insanity, and wakes classify
classify  finds each incident's outage (`outage.triage`), and its next rung (`outage.judge`)
probe     looks at a suspect for those decisions, and wakes the sweep
approve   ends a GUARDED countdown
heal      runs one approved step (`outage.admission`), and plans the next (`outage.outcomes`)
notify    sends what `outage.paging` has put on a timeline
sweep     each second, takes up whatever is due or was lost (`outage.timers`)

From classify on, `stages.changes` saves each change, and wakes heal for an approved step, approve
for a countdown, probe for a suspect, and notify for a page.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from celery import Celery

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.operate import inspection
from lazarus_tasks.outage.inputs import NotFound
from lazarus_tasks.stages import ingest, notify, sweep
from lazarus_tasks.stages.base import Services, Wakeup
from lazarus_tasks.stages.classify import classify
from lazarus_tasks.stages.dedup import dedup
from lazarus_tasks.stages.detect import detect
from lazarus_tasks.stages.heal import heal
from lazarus_tasks.stages.probe import probe
from lazarus_tasks.store.batches import Taken
from lazarus_tasks.store.connection import STORE_ERRORS, failed_store
from lazarus_tasks.store.refusals import WriteRefused
from lazarus_tasks.store.replicas import ReplicasBehind
from lazarus_tasks.tasks import relay, reports
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.publish import QUEUED_ONCE, publish
from lazarus_tasks.tasks.queues import BATCH_STAGES
from lazarus_tasks.tasks.retry import complain_rarely
from lazarus_tasks.watch import canary

STAGES = {"dedup": dedup, "detect": detect, "classify": classify}
NEXT = {"dedup": "detect", "detect": "classify", "classify": ""}
_TRIES = 5


def run_stage(services: Services, stage: str, batch_id: str) -> list[Wakeup]:
    """A batch that is gone, or already past this stage, was woken twice."""
    batches = services.store.batches
    try:
        taken = batches.take(batch_id, stage, utcnow())
    except ReplicasBehind:
        batches.forgive(batch_id)
        raise
    if taken is None:
        return []
    if taken.tries > _TRIES:
        why = f"batch: {stage} failed on it {_TRIES} times; Lazarus's log has the cause"
        ingest.dead_letter(
            services, [(f"{batch_id}:{n}", why, raw) for n, raw in enumerate(taken.raw())]
        )
        batches.delete(batch_id)
        return []
    try:
        wakeups = STAGES[stage](services, taken, NEXT[stage])
    except STORE_ERRORS:
        batches.forgive(batch_id)
        raise
    except WriteRefused:
        return _salvage(services, taken)
    if not NEXT[stage] and taken.has_canary():
        wakeups += canary.left_pipeline(services)
    return [*wakeups, Wakeup(NEXT[stage], batch_id, taken.priority)] if NEXT[stage] else wakeups


def _salvage(services: Services, taken: Taken) -> list[Wakeup]:
    """What MongoDB refuses becomes a dead letter, and takes no other fault with it."""
    wakeups = []
    for number, piece in enumerate(taken.pieces()):
        try:
            wakeups += classify(services, piece, "")
        except WriteRefused as error:
            ingest.dead_letter(services, [(f"{taken.id}:{number}", str(error), piece.raw()[0])])
            _tell_of_refusal(services, error)
    services.store.batches.delete(taken.id)
    return wakeups


def _tell_of_refusal(services: Services, error: WriteRefused) -> None:
    complain_rarely(str(error))
    with suppress(*STORE_ERRORS):
        services.store.presence.note_refusal(services.intake.clean(str(error)))


@contextmanager
def _left_to_the_sweep(services: Services) -> Iterator[None]:
    try:
        yield
    except NotFound:
        pass
    except WriteRefused as error:
        _tell_of_refusal(services, error)
    except STORE_ERRORS as error:
        complain_rarely(f"{failed_store(error)} is away, so work waits: {error}")


def register(app: Celery, node: Node) -> None:
    def task(name: str, run: Callable[..., list[Wakeup]], **options: Any) -> None:
        def do(*ids: str) -> None:
            with _left_to_the_sweep(node.services):
                publish(app, run(node.services, *ids))

        def thin(*ids: str) -> None:
            services, subject = node.services, ids[0] if ids else ""
            with _left_to_the_sweep(services):
                if name in QUEUED_ONCE:
                    services.store.wakeups.unmark(name, subject)
                if host := relay.host_for(services, name, subject):
                    most = services.settings.healing.concurrency
                    relay.hand_over(host, (name, subject), partial(do, *ids), most)
                else:
                    do(*ids)

        app.task(name=f"lazarus.{name}", shared=False, lazy=False, **options)(thin)

    def sweep_all(services: Services) -> list[Wakeup]:
        publish(app, sweep.sweep_batches(services, BATCH_STAGES))
        wakeups = sweep.sweep_incidents(services)
        return [*wakeups, Wakeup("notify")] if notify.is_due(services) else wakeups

    task("ingest", reports.take_in, acks_late=True)
    for stage in STAGES:
        task(
            stage,
            lambda services, batch, stage=stage: run_stage(services, stage, batch),
            acks_late=True,
        )
    task("approve", sweep.countdown)
    task("probe", probe)
    task("heal", heal)
    task("canary", canary.reached_heal)
    task("inspect", inspection.inspect)
    task("notify", notify.notify)
    task("sweep", sweep_all, send_events=False)

import time

from celery import Celery

from lazarus_tasks.tasks.retry import Scheduler


def test_the_sweeps_clock_sleeps_until_it_is_time(monkeypatch):
    app = Celery(broker="memory://", set_as_current=False)
    app.conf.update(beat_schedule={"sweep": {"task": "sweep", "schedule": 0.05}})
    scheduler, sweeps, ticks = Scheduler(app), [], 0
    monkeypatch.setattr(scheduler, "apply_async", lambda entry, advance: sweeps.append(entry))
    while len(sweeps) < 5:
        time.sleep(max(scheduler.tick(), 0))
        ticks += 1
    assert ticks < 30

"""One incident driven through the pure rules by hand, on a clock that the test moves."""

from datetime import timedelta

from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.enums import Outcome
from lazarus_tasks.model.remedy import Attempt, HealingResult
from lazarus_tasks.operate.backtest.engine import Engine
from lazarus_tasks.operate.backtest.simulation import AsReported
from lazarus_tasks.outage import admission, outcomes, rechecks, timers
from lazarus_tasks.outage.evidence import Seen
from lazarus_tasks.recognition import dedup
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake
from tests.support import T0, settings_from

WEB = {"kind": "service", "restart": ["restart"], "probe": {"tcp": "127.0.0.1:1"}}


class Desk:
    def __init__(self, folder, config=None, **web):
        self.settings = settings_from(folder, {"targets": {"web": WEB | web}, **(config or {})})
        self.intake = Intake(self.settings)
        self.now, self.incident, self.window = T0, None, None
        self.engine = Engine(self.settings, AsReported(self.settings), T0)
        self.state = self.engine.target_state("web")

    @property
    def inputs(self):
        return self.engine.inputs()

    def group(self, count=1, **fields):
        fold = Fold(self.intake)
        raw = {"message": "it is down", "component": "web", "type": "service_down", **fields}
        for _ in range(count):
            fold.add(self.intake.understand(raw, self.now), self.now)
        [group] = fold.groups()
        length = self.settings.ingestion.deduplication_window
        self.window = dedup.admit(self.window, group, length, self.now, "tally")
        return group

    def receive(self, group):
        self.incident = self.engine.receive(group)
        return self.incident

    def report(self, count=1, **fields):
        return self.receive(self.group(count, **fields))

    def wait(self, seconds):
        self.engine.now = self.now = self.now + timedelta(seconds=seconds)
        if self.incident:
            self.engine.change(
                self.incident, lambda i, inputs: timers.tick(i, inputs, lambda _: True)
            )

    def attempt(self, outcome, final=False, **more):
        action = self.incident.remedy
        assert outcomes.is_ready(action, self.now)
        admission.claim(self.incident, action, ulid(), self.now)
        attempt = Attempt.model_construct(
            outcome=Outcome(outcome),
            result=HealingResult(success=False, message=outcome),
            attempt_number=action.attempts,
            final=final,
            applied_at=None if outcome == "not_needed" or more.get("declined") else self.now,
            **more,
        )
        self.engine.change(
            self.incident, lambda i, inputs: outcomes.finish(i, action, attempt, inputs)
        )

    def recheck(self, present):
        seen = {True: Seen.PRESENT, False: Seen.GONE, None: Seen.CANNOT_TELL}[present]
        return self.engine.change(
            self.incident, lambda i, inputs: rechecks.take_in(i, seen, "probe", self.now, inputs)
        )

    def notices(self):
        return [entry.notice for entry in self.incident.timeline if entry.notice]

"""A site of imagined targets under the whole pure core, with workers that act by themselves."""

from collections import defaultdict
from datetime import timedelta

from lazarus_tasks.model.batch import Batch, RoutedSignal
from lazarus_tasks.model.enums import PAGES, Outcome
from lazarus_tasks.model.event import Signal
from lazarus_tasks.model.remedy import HealingResult
from lazarus_tasks.model.target import Stop
from lazarus_tasks.notify import wording
from lazarus_tasks.operate.backtest.engine import Engine
from lazarus_tasks.outage import approvals, rechecks
from lazarus_tasks.outage.evidence import PROBE_HINT, Seen
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake
from tests.support import T0

WORDS = ["apple", "pear", "plum", "fig", "lime", "kiwi", "date", "yam"]


def service(port=1, **more):
    return {
        "kind": "service",
        "restart": ["restart"],
        "probe": {"tcp": f"127.0.0.1:{port}"},
        **more,
    }


def wording_of(number):
    return " ".join(WORDS[int(digit)] for digit in f"{number:03o}") + " went wrong"


class Site:
    def __init__(self, settings):
        self.settings, self.intake = settings, Intake(settings)
        self.engine = Engine(settings, self, T0)
        self.engine.on_change = self._tell
        # The truth: which targets are down, which no remedy brings up, and what steps will do.
        self.down, self.incurable, self.outcomes = set(), set(), defaultdict(list)
        self.starting = set()
        self.applied, self.notices = [], []

    @property
    def now(self):
        return self.engine.now

    def is_down(self, name, now):
        return None if name in self.starting else name in self.down

    def check(self, incident, action, now):
        if action and (action.cleanup or action.step):
            return Seen.CANNOT_TELL
        if incident.target in self.down:
            return Seen.PRESENT
        return Seen.GONE if incident.symptom.type == "service_down" else Seen.BLIND

    def apply(self, incident, action, attempt):
        name = action.plan[0 if action.undoes else action.step].removeprefix("finally ")
        name = name.removeprefix("run ").replace("`", "")
        self.applied.append((incident.target, name))
        outcome = Outcome(self.outcomes[name].pop(0)) if self.outcomes[name] else Outcome.VERIFIED
        if name == "restart" and incident.target in self.incurable:
            outcome = Outcome.FAILED
        elif name in ("restart", "rollback for the last good release") and outcome != "failed":
            self.down.discard(incident.target)
        attempt.snapshot = {} if name == "drain" else None
        attempt.outcome, attempt.completed_at = outcome, self.now + timedelta(seconds=1)
        error = None if outcome is Outcome.VERIFIED else "it did not work"
        attempt.result = HealingResult(success=not error, error=error)

    def _tell(self, incident):
        self.notices += wording.untold(incident)
        incident.told = len(incident.timeline)

    def report(self, *events, target=None):
        fold = Fold(self.intake)
        for event in events:
            raw = {"component": "web", "message": "it is down", **event}
            fold.add(self.intake.understand(raw, self.now, target), self.now)
        self.engine.detect(batch := Batch(groups=fold.groups()))
        self.engine.classify(batch)
        self.wait(0)

    def probe(self, name="web", **context):
        """As the watcher would."""
        if name in self.down:
            event = {"type": "service_down", "fingerprint": PROBE_HINT, "occurredAt": self.now}
            return self.report(event | {"component": name, "context": context}, target=name)
        return self.signal(name, PROBE_HINT, probed=True)

    def signal(self, name, hint, probed=False, at=None):
        said = {"evidence": "it answers"}
        signal = Signal(
            type="RECOVERED",
            component=name,
            fingerprint=hint,
            context=said,
            timestamp=at or self.now,
        )
        routed = RoutedSignal(signal=signal, target=name, probed=probed)
        for incident in self.incidents(name):
            if incident.is_open:
                self.engine.decide(
                    lambda inputs, i=incident: rechecks.hear_recovery(i, routed, inputs)
                )

    def wait(self, seconds):
        self.engine.run_until(self.now + timedelta(seconds=seconds))

    def keep_reporting(self, seconds, *events, every=1, until_remedy=False):
        before = len(self.applied)
        for _ in range(int(seconds / every)):
            if not (until_remedy and len(self.applied) > before):
                self.report(*events)
            self.wait(every)

    def hold(self, seconds, name="web"):
        until = self.now + timedelta(seconds=seconds)
        stop = Stop(id="1", reason="", by="ann", since=self.now, until=until)
        self.engine.target_state(name).holds.append(stop)

    def decide(self, act, *arguments, action=None):
        action = action or self.waiting()[0]
        owner = self.engine.memory.get(action.incident_id)
        lead, action = approvals.current(owner, action, self.engine.inputs())
        rule = getattr(approvals, act)
        result = self.engine.change(
            lead, lambda i, inputs: rule(i, action, "ann", *arguments, inputs)
        )
        self.wait(0)
        return result

    def incidents(self, name=None):
        found = sorted(self.engine.memory.incidents.values(), key=lambda incident: incident.id)
        return [incident for incident in found if name in (None, incident.target)]

    def waiting(self):
        return [a for i in self.incidents() for a in i.actions if a.status == "AWAITING_APPROVAL"]

    def pages(self):
        return [n for n in self.notices if n.kind in PAGES and not n.data["reminder"]]

    def kinds(self):
        return [notice.kind for notice in self.notices if notice.kind != "digest"]

    def outages(self):
        return {incident.outage_id for incident in self.incidents()}

    def statuses(self):
        return {incident.status for incident in self.incidents()}

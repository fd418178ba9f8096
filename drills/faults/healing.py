"""Promise 2, by the targets' own ledgers, and promise 3: everything ends."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from drills.faults import junk
from drills.faults.load import Load
from drills.faults.programs import until
from drills.faults.rig import Rig
from drills.faults.targets import APPROVED, HALTED, HOSTS, ORDINARY, REJECTED, UNAPPROVED
from drills.faults.verdict import Verdict

_LIVE = ("AWAITING_APPROVAL", "PENDING", "RUNNING")


class Heals:
    def __init__(self, rig: Rig, load: Load, verdict: Verdict, patience: float) -> None:
        self._rig, self._load, self._verdict, self._patience = rig, load, verdict, patience

    def lay_bait(self) -> None:
        self._load.report_outage(HALTED, "data_loss")
        halted = {"_id": HALTED, "halt": {"$ne": None}}
        if not until(lambda: self._rig.db.targets.find_one(halted), self._patience):
            self._verdict.broken(2, "an emergency did not halt its target")
        for target in (HALTED, UNAPPROVED):
            self._load.report_outage(target)

    def tempt(self) -> None:
        """Wake the heal workers about what they must not do, as a stray message would."""
        waiting = {"target": {"$in": [HALTED, UNAPPROVED]}, "live": True}
        incidents = [found["_id"] for found in self._rig.db.incidents.find(waiting, {"_id": 1})]
        for incident in (*incidents, *sorted(self._load.rejected)[-3:]):
            for task, queue in (("approve", "timers"), ("heal", "heal.service")):
                wakeup = junk.envelope([[incident], {}, {}], {"task": f"lazarus.{task}"})
                self._rig.redis.lpush(f"lazarus.{queue}", wakeup)

    def live_actions(self) -> list[dict[str, Any]]:
        incidents = self._rig.db.incidents.find({"live": True}, {"actions": 1})
        return [a for incident in incidents for a in incident["actions"] if a["status"] in _LIVE]

    def longest_overdue(self, since: datetime) -> tuple[float, str]:
        """For how long, counted from `since` at the earliest, and which action it is."""
        now = datetime.now(UTC)
        late = [
            ((now - max(due, since)).total_seconds(), f"{action['id']} ({action['status']})")
            for action in self.live_actions()
            if (due := action["autoApproveAt"] or action["dueAt"]) and due < now
        ]
        return max(late, default=(0.0, ""))

    def audit_bait(self) -> None:
        targets, load = self._rig.targets, self._load
        forbidden = {
            HALTED: targets.starts(HALTED),
            UNAPPROVED: targets.starts(UNAPPROVED),
            REJECTED: [line for line in targets.starts(REJECTED) if line.incident in load.rejected],
            APPROVED: [x for x in targets.starts(APPROVED) if x.incident not in load.approved],
        }
        for name, lines in forbidden.items():
            why = UNAPPROVED if name == APPROVED else name
            for line in lines:
                self._verdict.broken(2, f"attempt {line.attempt} ran although it was {why}")
        self._verdict.figures["actions rejected"] += len(load.rejected)

    def audit_ledgers(self) -> None:
        targets, recorded = self._rig.targets, set(self._rig.db.healing_history.distinct("_id"))
        for name in targets.names:
            starts = Counter(line.attempt for line in targets.starts(name))
            self._verdict.figures["restarts in the ledgers"] += starts.total()
            if any(name in its for its in HOSTS.values()):
                self._verdict.figures["restarts in the ledgers, on hosts"] += starts.total()
            for attempt, times in starts.items():
                if times > 1:
                    self._verdict.broken(2, f"attempt {attempt} ran {times} times on {name}")
                if attempt not in recorded:
                    self._verdict.broken(2, f"attempt {attempt} ran on {name}, and has no record")
            for attempt in targets.overlaps(name):
                self._verdict.broken(2, f"attempt {attempt} overlapped another on {name}")

    def finish(self) -> None:
        """Let the bait run and break each target once more: nothing may have stayed locked."""
        load, targets = self._load, self._rig.targets
        everyone = [name for name in targets.names if name != REJECTED]
        for name in ORDINARY:
            load.report_outage(name)
        until(lambda: load.operate("resume", target=HALTED).is_success, self._patience)

        def is_over() -> bool:
            load.answer_pages(everyone)
            actions = self.live_actions()
            for action in actions:
                if action["status"] == "AWAITING_APPROVAL" and not action["autoApproveAt"]:
                    load.operate(f"actions/{action['id']}/approve")
            return not (actions or any(map(targets.is_down, everyone)) or self._unended())

        began = time.monotonic()
        until(is_over, self._patience, 0.3)
        self._verdict.took("for the last actions to end", time.monotonic() - began)
        stuck = [f"{name} is never healed again" for name in everyone if targets.is_down(name)]
        stuck += [f"{a['id']} stays {a['status']}: {a['waitingFor']}" for a in self.live_actions()]
        for how in (*stuck, *self._unended()):
            self._verdict.broken(3, how)
        for attempt in self._rig.db.healing_history.find({}, {"outcome": 1}):
            self._verdict.figures[f"attempts that ended {attempt['outcome']}"] += 1
        for status in ("RESOLVED", "ESCALATED"):
            ended = {"target": {"$ne": None}, "status": status}
            count = self._rig.db.incidents.count_documents(ended)
            self._verdict.figures[f"incidents on targets that ended {status}"] += count

    def _unended(self) -> list[str]:
        db = self._rig.db
        paged = {"status": "ESCALATED", "outageId": {"$in": list(self._rig.pager.incidents())}}
        adrift = {"target": {"$ne": None}, "$nor": [{"status": "RESOLVED"}, paged]}
        return [
            *(
                f"incident {i['_id']} stays {i['status']}, unpaged"
                for i in db.incidents.find(adrift)
            ),
            *(f"attempt {a['_id']} never ends" for a in db.healing_history.find({"outcome": None})),
        ]

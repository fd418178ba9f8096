"""Repeats that arrive together are folded, before anything is stored."""

from dataclasses import dataclass
from datetime import datetime

from lazarus_tasks.model.batch import MAX_REPORTERS, Group, Pile, as_stored
from lazarus_tasks.model.enums import Priority
from lazarus_tasks.recognition.dedup import add_up
from lazarus_tasks.sources.intake import Intake, Understood
from lazarus_tasks.sources.storms import Streak


@dataclass(slots=True)
class Folded:
    first: Understood
    # The id and the arrival of the first.
    id: str
    since: datetime
    streak: Streak
    pile: Pile
    latest: Understood


class Fold:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._folded: dict[tuple[str, Priority], Folded] = {}
        self._sender_ids: set[str] = set()

    def add(self, report: Understood, now: datetime) -> str:
        """The id under which the report can be found again."""
        fault, own = report.fault, report.particulars
        sent = own.id and f"{fault.common.sender} {own.id}"
        if sent in self._sender_ids:
            return own.id
        folded = self._folded.get((fault.key, fault.priority)) or self._begin(report, now)
        pile = folded.pile
        if own.id:
            self._sender_ids.add(sent)
            pile.sender_ids.append(sent)
        pile.count += 1
        pile.last_received = now
        if report is not folded.latest:
            folded.latest, last = report, pile.last_occurred
            pile.last_occurred = last and own.occurred_at and max(last, own.occurred_at)
            reporters, related = pile.reporters, pile.correlation_ids
            if len(reporters) < MAX_REPORTERS and fault.common.reporter not in reporters:
                reporters.append(fault.common.reporter)
            if own.correlation_id and len(related) < MAX_REPORTERS:
                related += {own.correlation_id}.difference(related)
        return own.id or folded.id

    def folded(self) -> list[Folded]:
        return list(self._folded.values())

    def groups(self) -> list[Group]:
        """As dedup would find them in a batch that holds nothing else."""
        return [add_up(self._sample(folded), [folded.pile]) for folded in self._folded.values()]

    def stored_sample(self, folded: Folded) -> bytes:
        """A storm's is made anew only when its id is, or when more than the particulars differ."""
        streak, fault = folded.streak, folded.first.fault
        if streak.sample and streak.sample[0] is fault:
            return streak.sample[1]
        sample = as_stored(self._sample(folded))
        if streak.rages and fault.common.is_cached:
            streak.sample = fault, sample
        return sample

    def _begin(self, report: Understood, now: datetime) -> Folded:
        fault, own = report.fault, report.particulars
        streak = self._intake.storms.see((fault.key, fault.priority), now)
        related = [own.correlation_id] if own.correlation_id else []
        severity, reporters = fault.event.severity, [fault.common.reporter]
        pile = Pile(fault.key, severity, 0, [], now, reporters, related, own.occurred_at)
        folded = Folded(report, own.id or streak.id, now, streak, pile, report)
        self._folded[fault.key, fault.priority] = folded
        return folded

    def _sample(self, folded: Folded) -> Group:
        fault = folded.first.fault
        return Group(
            key=fault.key,
            event=self._intake.sample(folded.first, folded.id, folded.since),
            target=fault.target,
            match=folded.first.match,
            declared=fault.declared,
            hint=fault.common.hint,
            priority=fault.priority,
            last_received=folded.since,
        )

"""Promise 1: each acknowledged event is counted once, and each piece of junk is a dead letter."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from drills.faults.load import Load, Send
from drills.faults.rig import Rig
from drills.faults.verdict import Verdict

_INTAKE = ("celery", "lazarus.critical", "lazarus.high", "lazarus.medium", "lazarus.low")
_SENT = re.compile(rb"(error|outage)-\d+-x")
_MARK = re.compile(r"junk-\d+-x")


@dataclass
class _Leeway:
    """By how much a count may be off, because Redis was emptied, which lies outside the promise."""

    emptied_less: int = 0
    emptied_more: int = 0


class Books:
    def __init__(self, rig: Rig, load: Load, verdict: Verdict) -> None:
        self._rig, self._load, self._verdict = rig, load, verdict
        self._closed = 0
        self._leeway: dict[str, _Leeway] = defaultdict(_Leeway)
        self._doubtful: list[tuple[float, float]] = []

    def doubt(self, start: float, end: float) -> None:
        """What a primary took in this time without asking a replica lies outside the promise."""
        self._doubtful.append((start, end))

    def _unconfirmed(self) -> Counter[str]:
        plain = (send for send in self._load.sends if not send.confirmed)
        return _totals([s for s in plain if any(a <= s.taken_at <= b for a, b in self._doubtful)])

    def empty_redis(self) -> None:
        """Whatever was sent in this round and is not yet in MongoDB may now be lost."""
        before = self._counts(self._open())
        done = {id(send) for send in self._open() if send.done and not send.by_queue}
        self._rig.redis.flushall()
        sends = self._open()
        earlier = _totals(self._load.sends[: self._closed])
        for name, total in _totals(sends).items():
            self._leeway[name].emptied_less = max(0, earlier[name] + total - before[name])
        # With the ids forgotten, a resend or a second delivery counts again.
        for name, total in _totals([send for send in sends if id(send) not in done]).items():
            self._leeway[name].emptied_more = max(total, self._leeway[name].emptied_more)

    def missing(self) -> list[Send]:
        """This round's sends whose names are short of their due."""
        sends, due = self._open(), _totals(self._load.sends) - self._unconfirmed()
        counts = self._counts(sends)
        return [
            send
            for send in sends
            if counts[send.name] < due[send.name] - self._leeway[send.name].emptied_less
        ]

    def is_drained(self) -> bool:
        redis = self._rig.redis
        # The watcher's own reports may go on for ever.
        batches = (b"lazarus:batch:" + name for name in redis.zrange("lazarus:batches", 0, -1))
        return not (
            any(_SENT.search(b" ".join(redis.hvals(batch))) for batch in batches)
            or redis.exists("lazarus:dead-letters", "lazarus:parcels", *_INTAKE)
        )

    def close_round(self) -> None:
        self._closed = len(self._load.sends)

    def audit(self) -> None:
        sends, figures = self._load.sends, self._verdict.figures
        counts, due = self._counts(sends), _totals(sends)
        for send in sends:
            way = "by send_task" if send.by_queue else "over HTTP"
            figures["pieces of junk" if send.junk else f"events acknowledged {way}"] += send.size
            figures["send_task messages"] += send.by_queue and not send.junk
        buried = " ".join(letter["body"] for letter in self._rig.db.dead_letters.find())
        unconfirmed = self._unconfirmed()
        for name, total in due.items():
            leeway, off = self._leeway[name], counts[name] - total
            what = "pieces of junk" if _MARK.fullmatch(name) else "events"
            if off < 0 and what == "events" and name in buried:
                figures["events that are dead letters"] -= off
            elif -unconfirmed[name] <= off < 0:
                figures[f"outside the promise: {what} of plain senders lost in a fail-over"] -= off
            elif not -leeway.emptied_less <= off <= leeway.emptied_more:
                self._verdict.broken(1, f"{name} was sent {total} times, counted {counts[name]}")
            elif off > 0:
                figures[f"outside the promise: {what} counted again, Redis emptied"] += off
            elif off < 0:
                figures[f"outside the promise: {what} lost, Redis emptied"] -= off

    def _open(self) -> list[Send]:
        return self._load.sends[self._closed :]

    def _counts(self, sends: list[Send]) -> Counter[str]:
        db, counts = self._rig.db, Counter[str]()
        named = {"message": {"$in": list({send.name for send in sends})}}
        for incident in db.incidents.find(named, {"message": 1, "count": 1}):
            counts[incident["message"]] += incident["count"]
        for letter in db.dead_letters.find({}, {"body": 1}):
            counts.update(set(_MARK.findall(letter["body"])))
        return counts


def _totals(sends: list[Send]) -> Counter[str]:
    totals = Counter[str]()
    for send in sends:
        totals[send.name] += send.size
    return totals

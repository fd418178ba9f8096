"""How often a channel may be written to: after a failure, and in a storm."""

from datetime import datetime, timedelta

from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.outbox import Pace

# For mail that some recipients have had. It is neither paced nor folded.
PUT_OFF = "put off"
# Each lane is paced by itself, so that a storm of one kind hides nothing of another.
LANES = {
    "emergencies": {NoticeKind.EMERGENCY},
    "decisions": {NoticeKind.APPROVAL_REQUIRED, NoticeKind.GUARDED},
    "escalations": {NoticeKind.ESCALATED},
    "news": set(NoticeKind),
    PUT_OFF: set(),
}
_SINGLY, _WINDOW = 5, timedelta(seconds=30)
_FIRST_QUIET, _LONGEST_WAIT = timedelta(seconds=5), timedelta(seconds=60)
_LONGEST_ASKED = 3600.0


def lane_of(kind: NoticeKind) -> str:
    return next(lane for lane, kinds in LANES.items() if kind in kinds)


def is_quiet(pace: Pace, now: datetime) -> bool:
    return pace.quiet_until is not None and now < pace.quiet_until


def is_storm(pace: Pace, waiting: int, now: datetime) -> bool:
    """Whether all that waits should go as one message."""
    return _goes_on(pace, waiting, now) or len(_recent(pace, now)) + waiting > _SINGLY


def after_sending(pace: Pace, count: int, now: datetime) -> Pace:
    """`count` notices went in one message. The longer a storm lasts, the rarer its digests."""
    sent = [*_recent(pace, now), *[now] * min(count, _SINGLY)][-_SINGLY:]
    if not is_storm(pace, count, now):
        return Pace(sent=sent)
    earlier = pace.digests_in_a_row if _goes_on(pace, count, now) else 0
    quiet = min(_FIRST_QUIET * 2 ** min(earlier, 10), _LONGEST_WAIT)
    return Pace(sent=sent, digests_in_a_row=earlier + 1, quiet_until=now + quiet)


def backoff(failures: int, retry_after: float | None) -> timedelta:
    own = min(timedelta(seconds=2 ** min(failures - 1, 10)), _LONGEST_WAIT)
    return max(own, timedelta(seconds=min(retry_after or 0, _LONGEST_ASKED)))


def put_off_for(tries: int) -> timedelta:
    """Greylisting lasts minutes, and a full mailbox days."""
    return timedelta(seconds=min(2 ** min(tries, 12), _LONGEST_ASKED))


def _recent(pace: Pace, now: datetime) -> list[datetime]:
    return [at for at in pace.sent if now - at < _WINDOW]


def _goes_on(pace: Pace, waiting: int, now: datetime) -> bool:
    return waiting > 1 and pace.quiet_until is not None and now - pace.quiet_until < _WINDOW

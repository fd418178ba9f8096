"""Send the outbox's letters. Each channel has a thread, so a slow one holds up no worker."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.model.outbox import ChannelState, Letter, Pace
from lazarus_tasks.notify import channels, digest, pacing, wording
from lazarus_tasks.notify.failure import TIMEOUT, Undelivered
from lazarus_tasks.settings.notifications import Channel
from lazarus_tasks.stages.base import Services, log
from lazarus_tasks.stages.notify import links
from lazarus_tasks.store.connection import STORE_ERRORS

# If its worker dies, a channel is free again this long after its try would have ended.
_CLAIM_MARGIN = 5
_WHILE_OFF = timedelta(seconds=10)
_BEHIND_ITS_PAGE = timedelta(seconds=1)
_LARGEST_DIGEST = 5000
_LOOK_AHEAD = 50
# The log wakes nobody, so it never waits, and only a flood is folded.
_LOGGED_SINGLY = 50


def ready(services: Services) -> list[str]:
    """The channels that have something to send, and may send it now."""
    outbox, now = services.store.outbox, utcnow()
    names = outbox.waiting()
    states = outbox.channels() if names else {}
    return [
        name
        for name in names
        if (state := states.get(name)) is None
        or (
            state.not_before <= now
            and any(outbox.pending(name, lane, 1) for lane in _open_lanes(state, now))
        )
    ]


def start(services: Services) -> None:
    for name in ready(services):
        if state := _claim(services, name):
            threading.Thread(target=_drain, args=[services, state], daemon=True).start()


def failing(services: Services) -> list[dict[str, Any]]:
    outbox, active = services.store.outbox, channels.active(services.settings)
    return [
        {"name": name, "since": state.failing_since, "error": state.error, "waiting": waiting}
        for name, state in outbox.channels().items()
        if state.error and name in active and (waiting := outbox.count(name))
    ]


def _claim(services: Services, name: str) -> ChannelState | None:
    channel, now = channels.active(services.settings).get(name), utcnow()
    longest = channels.longest_try(channel) if channel else TIMEOUT
    return services.store.outbox.claim(name, now, now + timedelta(seconds=longest + _CLAIM_MARGIN))


def _open_lanes(state: ChannelState, now: datetime) -> list[str]:
    return [
        lane for lane in pacing.LANES if not pacing.is_quiet(state.paces.get(lane, Pace()), now)
    ]


def _drain(services: Services, state: ChannelState | None) -> None:
    """It looks again after each release, so a letter that came during a claim is not missed."""
    with suppress(*STORE_ERRORS):
        while state:
            name, claimed_until = state.id, state.not_before
            wait = _send_next(services, state)
            state.not_before = utcnow() + wait
            services.store.outbox.release(state, claimed_until)
            state = _claim(services, name) if name in ready(services) else None


def _send_next(services: Services, state: ChannelState) -> timedelta:
    """Send one message, or all for the log. Returns how long to leave the channel alone."""
    outbox, now = services.store.outbox, utcnow()
    channel = channels.active(services.settings).get(state.id)
    if channel is None:
        return _WHILE_OFF
    heads = [head for lane in _open_lanes(state, now) for head in outbox.pending(state.id, lane, 1)]
    if not heads:
        return timedelta()
    # A page that has failed is still tried before the all-clear that has to wait for it.
    lane = min(heads, key=lambda head: (head.notice.kind is NoticeKind.ALL_CLEAR, head.tries)).lane
    pace, person = state.paces.get(lane, Pace()), channel.reaches_person
    # A pager's alert stands for one outage, and a folded one could never be resolved.
    folds = not channel.is_pager and lane != pacing.PUT_OFF
    waiting = outbox.pending(state.id, lane, _LARGEST_DIGEST if folds else _LOOK_AHEAD)
    wanted = _still_wanted(services, channel, waiting)
    storm = folds and (
        pacing.is_storm(pace, len(wanted), now) if person else len(wanted) > _LOGGED_SINGLY
    )
    if not (letters := wanted[:1] if person and not storm else wanted):
        return _BEHIND_ITS_PAGE if outbox.pending(state.id, lane, 1) else timedelta()
    told = [letter.notice for letter in letters]
    told = _linked(services, told) if person else told
    told = [digest.fold(told, now)] if storm else told
    try:
        for notice in told:
            channels.deliver(channels.only_to(channel, letters[0].recipients), notice)
    except Undelivered as failure:
        if letters[0].recipients:
            # One full mailbox must not make the channel wait, and with it everyone's next page.
            again = utcnow() + pacing.put_off_for(letters[0].tries + 1)
            outbox.put_off(letters[0], failure.recipients or letters[0].recipients, again)
            return timedelta()
        if state.error != str(failure):
            log.warning("A notice was not delivered, and is tried again: %s", failure)
        if not failure.recipients:
            outbox.count_try(letters)
            state.failures, state.error = state.failures + 1, str(failure)
            state.failing_since = state.failing_since or now
            return pacing.backoff(state.failures, failure.retry_after)
        outbox.add([_for_the_rest(letters[0], told[0], failure.recipients)])
    outbox.close(letters, utcnow())
    state.failures, state.failing_since, state.error = 0, None, None
    if person and folds:
        state.paces[lane] = pacing.after_sending(pace, len(letters), now)
    return timedelta()


def _for_the_rest(letter: Letter, sent: Notice, recipients: list[str]) -> Letter:
    rest = {
        "id": f"{sent.id}:{letter.channel}:rest",
        "notice": sent.model_copy(update={"link": None}),
        "lane": pacing.PUT_OFF,
        "recipients": recipients,
        "tries": 1,
        "not_before": utcnow() + pacing.put_off_for(1),
    }
    return letter.model_copy(update=rest)


def _still_wanted(services: Services, channel: Channel, letters: list[Letter]) -> list[Letter]:
    """An all-clear waits for its page."""
    outbox, wanted, needless = services.store.outbox, [], []
    still_open = outbox.still_open(letters)
    for letter in letters:
        if letter.notice.kind is NoticeKind.ALL_CLEAR:
            pages = outbox.pages_before(letter)
            if any(page.pending for page in pages):
                continue
            if _clears_nothing(services, channel, letter.notice, pages):
                needless.append(letter)
                continue
        if notice := wording.as_of_now(letter.notice, still_open):
            letter.notice = notice
            wanted.append(letter)
        else:
            needless.append(letter)
    outbox.close(needless, None)
    return wanted


def _clears_nothing(
    services: Services, channel: Channel, notice: Notice, pages: list[Letter]
) -> bool:
    if channel.is_pager:
        # A page that timed out may have opened an alert, but one that is needed again stays open.
        return services.store.paged.is_open(notice.data.get("alertKey", ""), channel.name)
    return bool(pages) and not any(page.delivered_at for page in pages)


def _linked(services: Services, told: list[Notice]) -> list[Notice]:
    """Signed only now, so that no link is stored, and none is stale when it arrives."""
    base, key, now = links.base_url(services), services.store.outbox.link_key(), utcnow()
    for notice in told:
        if notice.kind in wording.ASKS and notice.action_id and not notice.data.get("overtaken"):
            notice.link = f"{base}/decide/{links.sign(key, notice.action_id, now)}"
        elif notice.incident_id:
            notice.link = f"{base}/#/incidents/{notice.incident_id}"
    return told

"""Notices that wait for a channel which the configuration no longer has."""

from lazarus_tasks.model.outbox import Letter
from lazarus_tasks.notify import channels, pacing, routing
from lazarus_tasks.stages.base import Services, log

_AT_ONCE = 500


def vanished_channels(services: Services) -> set[str]:
    """Not one that only lacks its variable here: another process may have it."""
    declared = services.settings.notifications.declared()
    waiting = services.store.outbox.waiting()
    return {name for name in waiting if name not in declared or not declared[name].enabled}


def readdress(services: Services, name: str) -> None:
    """To the channels that they are now for, else to all the people. With none, they wait."""
    outbox, active = services.store.outbox, channels.active(services.settings)
    people = {key: channel for key, channel in active.items() if channel.reaches_person}
    for lane in pacing.LANES if people else ():
        letters = outbox.pending(name, lane, _AT_ONCE)
        # A channel that has had the notice already has a letter of this id, which stays.
        outbox.add(
            letter.model_copy(update={"id": f"{letter.notice.id}:{heir}", "channel": heir})
            for letter in letters
            if letter.reaches_person and not letter.recipients
            for heir in _heirs(services, letter) or people
        )
        outbox.close(letters, None)
        if letters:
            log.warning("The channel %s is gone; %d notices go to the others", name, len(letters))


def _heirs(services: Services, letter: Letter) -> list[str]:
    chosen = routing.recipients(services.settings, letter.notice)
    return [each.name for each in chosen if each.reaches_person]

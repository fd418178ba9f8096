"""Read, send or spool, and only then remember the place."""

import logging
import signal
import time

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.sources.tail.outbox import Outbox
from lazarus_tasks.sources.tail.selection import Selection
from lazarus_tasks.sources.tail.sources import Source

log = logging.getLogger(__name__)

_POLL = 0.1
_SAVE_EVERY = 1.0


def follow(sources: list[Source], selection: Selection, outbox: Outbox) -> bool:
    """Until the sources end or a signal comes. False if they ended with something undelivered."""
    signals: list[int] = []

    def stop(number: int, _frame: object) -> None:
        signals.append(number)
        outbox.interrupt()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    log.info("Reading %s.", ", ".join(source.name for source in sources))
    try:
        _run(sources, selection, outbox, signals)
    except OSError as error:
        raise LazarusError(
            f"{error}. Put that right and start again: files resume where they stopped."
        ) from None
    return bool(signals) or not (outbox.waiting or outbox.rejected)


def _run(sources: list[Source], selection: Selection, outbox: Outbox, signals: list[int]) -> None:
    saved_at = time.monotonic()
    while not signals and (live := [source for source in sources if not source.ended]):
        busy = outbox.send_oldest()
        due = time.monotonic() - saved_at >= _SAVE_EVERY
        for source in live:
            if signals or outbox.full:
                break
            reports = selection.reports(source.read(), source.name, source.stem)
            outbox.put(reports)
            if reports or due:
                source.save()
                saved_at = time.monotonic() if due else saved_at
            busy |= source.busy or source.ended
        if not busy:
            time.sleep(_POLL)
    for source in sources:
        if not source.ended:
            outbox.put(selection.reports(source.stop(), source.name, source.stem))
        source.save()
    while not signals and outbox.send_oldest(even_if_early=True):
        pass

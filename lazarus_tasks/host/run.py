"""The process of `lazarus host`."""

import asyncio
import hashlib
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.host import changes, orders
from lazarus_tasks.host.journal import Journal
from lazarus_tasks.host.link import Link
from lazarus_tasks.host.sender import Sender
from lazarus_tasks.host.session import Session
from lazarus_tasks.host.uplink import Uplink
from lazarus_tasks.settings import logs
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.watch.discovery import Discovery
from lazarus_tasks.watch.watcher import Watcher

log = logging.getLogger("lazarus")
_HEALS_END_WITHIN, _SENDING_ENDS_WITHIN = 20, 5
_TIDY_EVERY = timedelta(days=1)


def run(link: Link, config: Path, home: Home) -> None:
    live = LiveSettings(config, home, signatures=False)
    # One for each server, so that staging's reports are never sent to production.
    server = hashlib.sha256(link.url.encode()).hexdigest()[:16]
    folder = home.path / "hosts" / link.name
    taken = f"Another `lazarus host {folder.name}` is using {home.path}. Stop it first."
    with home.lock(folder, taken):
        uplink, stopping = Uplink(live, home, link, Journal(folder)), threading.Event()
        live.stores = uplink
        logs.set_up(live.get().logging, "host", uplink.clean)
        sender = Sender(uplink, folder / server, stopping)
        session = Session(uplink, _identity(folder), lambda: sender.is_behind)
        session.begin()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        for work in (session.keep_polling, lambda: asyncio.run(Watcher(uplink).run())):
            threading.Thread(target=_vital, args=[work], daemon=True).start()
        sender.start()
        Discovery(uplink).start()
        tidied = float("-inf")
        while not stopping.wait(60):
            if time.monotonic() - tidied >= _TIDY_EVERY.total_seconds():
                tidied = time.monotonic()
                for kind in (changes.KIND, orders.SNAPSHOTS):
                    uplink.journal.forget_older(kind, live.get().retention.history)
        session.leave(_HEALS_END_WITHIN)
        sender.join(_SENDING_ENDS_WITHIN)
        # A probe in flight must not hold up the exit.
        os._exit(0)


def _vital(work: Callable[[], None]) -> None:
    """A host that says it is alive, and no longer probes, would be missed by nobody."""
    try:
        work()
    except Exception:
        log.exception("The host ends, since a part of it has failed")
        os._exit(1)


def _identity(folder: Path) -> str:
    """Whoever had it before held the same lock and so has ended, and need not be waited for."""
    lock = (folder / "lock").stat()
    where = (socket.gethostname(), process.boot_id(), lock.st_dev, lock.st_ino)
    return hashlib.sha256(repr(where).encode()).hexdigest()[:32]

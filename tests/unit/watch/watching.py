"""A real watcher, whose reports go into a list."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from lazarus_tasks.settings.home import Home
from lazarus_tasks.stages import ingest
from lazarus_tasks.watch.direct import Direct
from lazarus_tasks.watch.watcher import Watcher
from tests.support import settings_from


@contextmanager
def watching(folder, monkeypatch, config):
    heard = SimpleNamespace(reports=[], recoveries=[], probes={})

    def report(services, target, name, raw):
        heard.reports.append(raw | {"name": name, "noted": heard.probes.get(name)})

    def recover(services, name, hint, evidence, at):
        heard.recoveries.append((name, hint))

    monkeypatch.setattr(ingest, "report_target", report)
    monkeypatch.setattr(ingest, "report_recovery", recover)
    presence = SimpleNamespace(note_probes=heard.probes.update, note_limits=lambda *_: None)
    services = SimpleNamespace(
        settings=settings_from(folder, config),
        host=None,
        home=Home(folder / ".lazarus"),
        intake=SimpleNamespace(clean=str),
        store=SimpleNamespace(presence=presence),
    )
    stop = threading.Event()

    async def run():
        watcher = asyncio.create_task(Watcher(Direct(services, lambda _: None)).run())
        await asyncio.to_thread(stop.wait)
        watcher.cancel()
        with suppress(asyncio.CancelledError):
            await watcher

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        yield heard
    finally:
        stop.set()
        thread.join()

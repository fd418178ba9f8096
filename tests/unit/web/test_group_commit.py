import asyncio
import threading
from types import SimpleNamespace

from lazarus_tasks.sources.intake import Intake
from lazarus_tasks.stages import ingest
from lazarus_tasks.store.arrivals import BacklogFull
from lazarus_tasks.web import group_commit
from lazarus_tasks.web.group_commit import GroupCommit
from tests.support import settings_from


def test_senders_refused_together_try_again_one_at_a_time(tmp_path, monkeypatch):
    writing, seen = [], []

    async def offer(services, fold, signals):
        if len(fold.folded()) > 1:
            raise BacklogFull("full")
        writing.append(fold)
        await asyncio.sleep(0)
        seen.append(len(writing))
        writing.pop()
        return []

    async def send_all():
        commits = GroupCommit(SimpleNamespace(intake=Intake(settings_from(tmp_path, {}))), print)
        reports = ([{"message": "down", "component": f"c{n}"}] for n in range(5))
        await asyncio.gather(*map(commits.accept, reports))

    monkeypatch.setattr(group_commit, "_LOOP_SECONDS", 600)
    monkeypatch.setattr(ingest, "offer", offer)
    asyncio.run(send_all())
    assert seen == [1] * 5


def test_a_list_that_takes_too_long_is_finished_beside_the_loop(tmp_path, monkeypatch):
    threads, settings = [], settings_from(tmp_path, {})

    def offer_blocking(services, fold, signals):
        threads.append(threading.current_thread())
        return []

    monkeypatch.setattr(group_commit, "_LOOP_SECONDS", -1)
    monkeypatch.setattr(ingest, "offer_blocking", offer_blocking)
    commits = GroupCommit(SimpleNamespace(intake=Intake(settings), settings=settings), list)
    receipt = asyncio.run(commits.accept([{"message": "one"}, {}]))
    assert (len(receipt.ids), len(receipt.rejected)) == (1, 1)
    assert threads and threading.main_thread() not in threads

import asyncio
from types import SimpleNamespace

from lazarus_tasks.sources.intake import Intake
from lazarus_tasks.stages import ingest
from lazarus_tasks.store.arrivals import BacklogFull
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

    monkeypatch.setattr(ingest, "offer", offer)
    asyncio.run(send_all())
    assert seen == [1] * 5

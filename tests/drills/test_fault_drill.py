"""The short drill, and proof that its checks can fail."""

import random
import shutil
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from drills.faults import casualties, outages
from drills.faults.drill import Drill
from drills.faults.failovers import FAILOVERS
from drills.faults.faults import KINDS
from drills.faults.plan import Round, plan, plan_failovers
from drills.faults.rig import Rig
from drills.faults.targets import AUTOMATIC, HALTED
from tests.support import wait_for

pytestmark = pytest.mark.timeout(900)
SLOW = ("kill -9 up", "kill -9 everything", "SIGTERM up")
KIND = {kind.name: kind for kind in KINDS}
OUTAGE = {outage.name: outage for outage in outages.OUTAGES}

WITHOUT_GUARDS = """
from contextlib import suppress
from pathlib import Path
from lazarus_tasks.recognition import dedup
from lazarus_tasks.outage import guards
from lazarus_tasks.stages import ingest, sweep

merge, offer = dedup.merge, ingest.offer

async def offer_or_pretend(*args):
    with suppress(Exception):
        return await offer(*args)
    return []

def until_timers_stop(task):
    return lambda *args: [] if Path(__file__).with_name("no-timers").exists() else task(*args)

dedup.merge = lambda samples, parts: merge(samples, [(part, []) for part, resent in parts])
guards.busy = guards.stopped = lambda *_: None
sweep.sweep_incidents = until_timers_stop(sweep.sweep_incidents)
sweep.countdown = until_timers_stop(sweep.countdown)
ingest.offer = offer_or_pretend
"""


@pytest.fixture
def folder(tmp_path):
    """In memory if there is room: a Redis killed behind a slow disk loses its last second."""
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > 2**31
    with tempfile.TemporaryDirectory(dir=memory if roomy else tmp_path) as made:
        yield Path(made)


def test_the_promises_hold_under_every_quick_fault(folder):
    kinds = [kind for kind in KINDS if kind.name not in SLOW]
    # An emptied Redis excuses the losses of its whole round, so that round is its own.
    emptied = KIND["empty Redis"]
    kinds.remove(emptied)
    random.Random(1).shuffle(kinds)
    with Rig(folder, lease=2, mount=False) as rig:
        verdict = Drill(rig, seed=1, slack=5, apart=0.2).run([Round(kinds), Round([emptied])])
    assert not verdict.breaches, str(verdict)
    assert not verdict.remarks
    assert verdict.faults.total() == len(kinds) + 1
    for figure in ("events acknowledged over HTTP", "restarts in the ledgers", "pieces of junk"):
        assert verdict.figures[figure], figure


def test_without_its_guards_lazarus_breaks_each_promise_and_the_drill_says_so(folder):
    (folder / "sitecustomize.py").write_text(WITHOUT_GUARDS)
    with Rig(folder, lease=1, mount=False, python_path=str(folder)) as rig:
        drill, targets = Drill(rig, seed=1, slack=5), rig.targets
        drill.heals.lay_bait()
        with drill.load.running():
            wait_for(lambda: any(map(targets.overlaps, AUTOMATIC)) and targets.starts(HALTED), 300)
            # Only now, or a lost wake-up could stop the heals before any two have overlapped.
            (folder / "no-timers").touch()
            stopped = datetime.now(UTC)
            wait_for(lambda: drill.heals.longest_overdue(stopped)[0] > 5, 300)
        since, drill.slack = datetime.now(UTC), 0.02
        wait_for(
            lambda: drill.heals.longest_overdue(since)[0] > 1 and not drill.books.missing(), 300
        )
        drill.recover()
        drill.heals.audit_bait()
        drill.heals.audit_ledgers()
        drill.books.audit()
        rig.parts("scheduler")[0].kill()
        wait_for(lambda: casualties.audit(rig, drill.verdict) or drill.verdict.remarks)
        assert "scheduler" in drill.verdict.remarks[0]
        outages.watch(rig, OUTAGE["Redis stays at its memory limit"], drill.verdict, slack=0)
    for promise, words in (
        (1, "was sent"),
        (2, "overlapped"),
        (2, "although it was halted"),
        (3, "was overdue"),
        (4, "a sender got 202"),
    ):
        found = [how for number, how in drill.verdict.breaches if number == promise]
        assert any(words in how for how in found), f"{words}\n{drill.verdict}"


def test_a_seed_fixes_the_faults_and_a_long_drill_has_every_kind():
    assert plan(1000, seed=7) == plan(1000, seed=7) != plan(1000, seed=8)
    replicated = plan_failovers(2000, 13, seed=7)
    rounds = [*replicated, *plan(2000 - sum(map(len, replicated)), seed=7)]
    struck = [it for each in rounds for it in (*each.faults, each.outage, each.failover) if it]
    assert len(struck) == 2000
    assert set(struck) == {*KINDS, *outages.OUTAGES, *FAILOVERS}
    stores = Counter(store for each in replicated for store in each.failover.stores)
    assert stores == {"Redis": 11, "MongoDB": 11}

"""Data that the first release wrote, with that release really installed, carries on in this one."""

import subprocess
import sys

import pytest

from tests.stack import Stack
from tests.support import TOOLS, wait_for
from tests.system.stages.yard import at_level, held_back, outage, restarts, service, wait_restarts

RELEASED = TOOLS / "released/site"
CONFIG = {
    "decision": {"autoApproveTimeout": "1h"},
    "targets": {
        "asked": at_level("MANUAL", "asked"),
        "delayed": at_level("GUARDED", "delayed"),
        "rejected": at_level("MANUAL", "rejected"),
        "held": service("held"),
        "healed": service("healed"),
    },
}
WORDINGS = ("the port is closed", "nobody answers", "the socket is gone")
OLD_WORKER = """
import sys
from pymongo.errors import PyMongoError
from lazarus_tasks.model.base import FORMAT_VERSION, LazarusError
from lazarus_tasks.settings.load import load
from lazarus_tasks.store.connection import Store
assert FORMAT_VERSION == 1
store = Store(sys.argv[1], sys.argv[2], load(None))
old = store.incidents.get(sys.argv[3])
print("ready", flush=True)
sys.stdin.readline()
old.id, old.key, old.rev = "NEW", "new", 0
for write in (
    lambda: store.incidents.save([old], load(None).retention.incidents),
    lambda: store.targets.change("asked", lambda state: setattr(state, "group", "x")),
    lambda: store.targets.change("held", lambda state: state.holds.clear()),
    store.prepare,
):
    try:
        write()
        print("written")
    except (PyMongoError, LazarusError):
        print("refused")
"""


def fill(stack):
    outage(stack, "healed")
    stack.incident(target="healed", status="RESOLVED")
    stack.post("/api/holds", {"target": "held", "for": "1h"})
    for name in ("asked", "delayed", "rejected", "held"):
        for wording in WORDINGS:
            outage(stack, name, wording)
        wait_for(lambda n=name: len(stack.actions(target=n)) == 3, 60)
    held_back(stack, "held", "on hold")
    stack.post(f"/api/actions/{stack.actions(target='delayed')[1]['id']}/delay", {"for": "5h"})
    stack.post(f"/api/actions/{stack.actions(target='rejected')[1]['id']}/reject")
    return {incident["id"]: incident for incident in stack.incidents()}


@pytest.mark.timeout(400)
def test_the_first_releases_data_opens_whole_and_carries_on(tmp_path):
    if not RELEASED.exists():
        pytest.skip("the first release is not installed; .ci/run installs it")
    with Stack(tmp_path, CONFIG, env={"PYTHONPATH": str(RELEASED)}) as old:
        before = fill(old)
        assert not any("outageId" in incident for incident in before.values())
        asked, delayed = (old.actions(target=name) for name in ("asked", "delayed"))
        command = [
            sys.executable,
            "-c",
            OLD_WORKER,
            old.broker_url,
            old.state["mongoUrl"],
            min(before),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        straggler = subprocess.Popen(command, cwd=tmp_path, env=old.env, **pipes)
        assert straggler.stdout.readline() == "ready\n"
    with straggler, Stack(tmp_path, CONFIG) as stack:
        after = {incident["id"]: incident for incident in stack.incidents()}
        assert after.keys() == before.keys()
        for name, was in before.items():
            now = after[name]
            assert all(now[key] == was[key] for key in ("message", "count", "target", "firstSeen"))
            assert [a["id"] for a in now["actions"]] == [a["id"] for a in was["actions"]]
            assert all(
                a.items() <= b.items()
                for a, b in zip(was["timeline"], now["timeline"], strict=False)
            )
        assert len({incident["outageId"] for incident in after.values()}) == 5
        assert straggler.communicate("go\n")[0].split() == ["refused"] * 4

        # The newest page's link: its approval was merged into the oldest.
        stack.post(f"/api/actions/{asked[0]['id']}/approve")
        wait_for(lambda: len(stack.incidents(target="asked", status="RESOLVED")) == 3, 60)
        [waiting] = stack.actions(status="AWAITING_APPROVAL")
        assert waiting["autoApproveAt"] == delayed[1]["autoApproveAt"]
        outage(stack, "rejected", "a new wording")
        wait_for(lambda: len(stack.incidents(target="rejected", status="ESCALATED")) == 4, 60)
        assert restarts(stack, "held") == 0
        stack.post("/api/resume", {"target": "held"})
        wait_restarts(stack, "held", 1)
        wait_for(lambda: len(stack.incidents(target="held", status="RESOLVED")) == 3, 60)
        assert [restarts(stack, name) for name in CONFIG["targets"]] == [1, 0, 0, 1, 1]

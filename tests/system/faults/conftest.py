import pytest

from lazarus_tasks.tasks.node import Node
from tests.stack import Stack

# No input is known that breaks intake, so this stands in for the bug that would let one.
_BUGS = """
import os
from lazarus_tasks.sources import celery_calls

read = celery_calls.read_call

def read_call(headers, body):
    if b"crashes its reader" in body:
        os._exit(9)
    if b"trips its reader" in body:
        raise ZeroDivisionError
    return read(headers, body)

celery_calls.read_call = read_call
"""


def service(**more):
    restart = 'echo "$LAZARUS_ATTEMPT" >> "$LAZARUS_TARGET.ran"; touch "$LAZARUS_TARGET.up"'
    return {"kind": "service", "restart": ["sh", "-c", restart], "timeout": "5s", **more}


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "sitecustomize.py").write_text(_BUGS)
    # No worker runs for this host, so the tests can be that worker.
    by_hand = ("lost", "late", "gap", "stuck", "disowned", "waiting", "forgotten")
    targets = {
        name: service(probe={"command": ["test", "-e", f"{name}.up"]}, readyWithin="200ms")
        | ({"host": "here"} if name in by_hand else {})
        for name in ("web", *by_hand)
    }
    # The tests break their targets in quick succession, which is no wide outage.
    config = {"healing": {"workerWait": "10m"}, "decision": {"wideAfter": 100}, "targets": targets}
    with Stack(folder, config, env={"PYTHONPATH": str(folder)}) as running:
        yield running


@pytest.fixture
def services(stack):
    made = Node.find(stack.config, stack.data_dir, "here").services
    yield made
    made.store.close()

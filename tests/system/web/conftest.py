import httpx
import pytest

from tests.stack import QUICK, Stack

INGEST_TOKEN = "ingest-0123456789abcdef"
READER_TOKEN = "reader-0123456789abcdef"
PATIENCE = 2


def service(name, **more):
    """Each restart adds a line to NAME.ledger, with the instance if there is one."""
    restart = ["sh", "-c", f'echo "ran $LAZARUS_INSTANCE" >> {name}.ledger']
    return {"kind": "service", "restart": restart, **more}


def ledger(stack, name):
    path = stack.folder / f"{name}.ledger"
    return path.read_text().splitlines() if path.exists() else []


def dead_letters(stack, containing):
    letters = stack.get("/api/dead-letters", limit=1000)["items"]
    return [letter for letter in letters if containing in letter["error"] + letter["body"]]


def processes(stack):
    parts = ("server", "scheduler", "worker intake", "worker pipeline", "worker heal")
    return {name: stack.part(name).pid for name in parts}


@pytest.fixture(scope="package")
def _running(tmp_path_factory):
    config = QUICK | {
        "server": {"senderTimeout": PATIENCE},
        "operators": {"reader": {"token": READER_TOKEN, "readOnly": True}},
        "errorTypes": {"mongo_unreachable": {"lasts": "0s"}},
        "safetyRules": {
            "MEMORY_EXHAUSTED": {"default": "MANUAL"},
            "MONGO_UNREACHABLE": {"default": "AUTO"},
        },
        "targets": {
            "ledger": service("ledger"),
            "quiet": service("quiet"),
            "pod": service("pod", each="instance"),
            "store": {"kind": "database", "probe": {"command": ["true"]}, "directives": True},
        },
    }
    folder = tmp_path_factory.mktemp("limits")
    with Stack(folder, config, env={"LAZARUS_INGEST_TOKEN": INGEST_TOKEN}) as running:
        yield running


@pytest.fixture
def stack(_running):
    """Whatever a test sends, no part may die and nothing may raise."""
    before, logged = processes(_running), _running.log.stat().st_size
    yield _running
    _running.drained()
    said = _running.log.read_bytes()[logged:].decode(errors="replace")
    assert "Traceback" not in said, said[-4000:]
    assert processes(_running) == before, said[-4000:]


@pytest.fixture
def anonymous(stack):
    with httpx.Client(base_url=stack.url, timeout=60, trust_env=False) as client:
        yield client

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from drills.faults.pager import Pager
from tests.integrations.hosts.balancer import Balancer
from tests.integrations.hosts.fleet import Fleet, service, token_of
from tests.network import Network
from tests.stack import QUICK, Stack
from tests.support import free_port, wait_for

# Each has one target of its own name.
CUTS = ("before-order", "before-claim", "before-grant", "in-apply", "before-result")
KILLS = ("killed-before", "killed-in-apply", "killed-after")
SINGLE = (*CUTS, *KILLS, "twin", "orphan", "paused", "far", "elsewhere")
_LOGIN = {"username": "ops", "password": "letmein"}
INGEST_TOKEN = "the-ingest-token-0123456789"


def _targets(folder):
    def on(host, name, **more):
        return {name: service(folder, name, host, **more)}

    undone = {"command": ["touch", f"{folder}/undo.done"], "undo": ["rm", f"{folder}/undo.done"]}
    stale = {"fileAge": {"path": f"{folder}/backup.tar", "max": "1h"}}
    release = {
        "current": ["cat", f"{folder}/release"],
        "rollback": ["sh", "-c", f"echo $LAZARUS_RELEASE > {folder}/release"],
    }
    return {
        **{name: service(folder, name, name) for name in SINGLE},
        **on("web", "watched", watch="300ms", failAfter=1),
        **on("web", "logging", logs=[f"{folder}/app*.log*"]),
        **on("web", "undo", ladders={"service_down": [undone | {"attempts": 1}]}),
        **on("web", "backup", limits=stale),
        **on("web", "released", release=release),
        **on("web", "site", probe={"http": "http://127.0.0.1:8080/"}),
        **on("odd", "changed"),
        **on("odd", "missing"),
        **on("odd", "observed"),
        **on("dying", "dying-a"),
        **on("dying", "dying-b", ladders={"service_down": []}),
        **on("dying", "dying-c", watch="300ms", failAfter=1, logs=[f"{folder}/dying.log"]),
        **{f"slow-{n}": service(folder, f"slow-{n}", "slow") for n in range(14)},
        **on(None, "local"),
    }


def _answers(port):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)


@pytest.fixture(scope="package")
def shared_fleet(tmp_path_factory):
    folder, pager, second = tmp_path_factory.mktemp("fleet"), Pager(), free_port()
    targets = _targets(folder)
    hosts = {t["host"]: {"token": token_of(t["host"])} for t in targets.values() if t["host"]}
    hosts["finder"] = {"token": token_of("finder")}
    config = {
        "decision": QUICK["decision"],
        "healing": QUICK["healing"] | {"concurrency": 2, "workerWait": "5s"},
        "safetyRules": {"service_down": "AUTO"},
        "notifications": {"channels": [{"type": "webhook", "url": pager.url}]},
        "hosts": hosts | {"unset": {"token": "${A_VARIABLE_THAT_IS_NOT_SET}"}},
        "operators": {"alice": {"token": "${A_VARIABLE_THAT_IS_NOT_SET}"}},
        "targets": targets,
        "discover": [
            {
                "supervisor": {"program": "*", "url": f"unix://{folder}/s.sock", **_LOGIN},
                "every": "1s",
                "target": {"host": "finder", "watch": "300ms"},
            }
        ],
    }
    with ExitStack() as running:
        running.callback(pager.close)
        # The path of a Unix socket must be short.
        socket = Path(running.enter_context(tempfile.TemporaryDirectory()), "socket")
        network = running.enter_context(Network(folder / "edge", socket))
        env = {"LAZARUS_INGEST_TOKEN": INGEST_TOKEN}
        stack = running.enter_context(Stack(folder / "server", config, env=env))
        stack.also_run("serve", "--port", str(second))
        wait_for(lambda: _answers(second), 90, "the second server")
        balancer = Balancer(socket, [stack.state["port"], second])
        running.callback(balancer.shutdown)
        yield Fleet(folder, config, stack, network, balancer, pager)


@pytest.fixture
def fleet(shared_fleet):
    yield shared_fleet
    for waiting in shared_fleet.folder.glob("*.wait"):
        waiting.unlink()
    for name in list(shared_fleet.processes):
        shared_fleet.kill(name)
    shared_fleet.processes.clear()
    shared_fleet.balancer.traps.clear()

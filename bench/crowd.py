"""python -m bench.crowd: a Lazarus with 1,000 targets and 100 outages, until you press Ctrl-C."""

import signal
import socket
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.store.presence import Presence
from tests.stack import APART, Stack
from tests.support import free_port, wait_for

TEAMS = ("payments", "search", "storefront", "logistics", "identity")
# By the first word of their names: how many there are. Each of these has an outage.
BROKEN = {
    **{"gateway": 30, "ledger": 16, "indexer": 12, "mailer": 6, "batch": 6, "billing": 6},
    **{"cache": 10, "export": 4, "scanner": 3, "nightly": 3, "vault": 2, "uploads": 2},
}
MESSAGES = (
    "ConnectionRefusedError: [Errno 111] Connection refused",
    "upstream timed out (110: Connection timed out) while reading response header from upstream",
    "Main process exited, code=killed, status=9/KILL",
    "فشل الاتصال بقاعدة البيانات بعد ثلاث محاولات، ولم يعد الخادم يستجيب لأي طلب وارد",
)


def named(word):
    return [f"{word}-{n}" for n in range(BROKEN[word])]


def configuration(port, total):
    """Whatever is well is probed at `port`."""
    well, ill = {"tcp": f"127.0.0.1:{port}"}, {"tcp": f"127.0.0.1:{free_port()}"}

    def service(safety="AUTO", restart=("true",), **more):
        ladder = [{"do": "RESTART_SERVICE", "safety": safety, "attempts": 1}]
        usual = {"kind": "service", "restart": list(restart), "readyWithin": "1s"}
        return usual | {"ladders": {"service_down": ladder}} | more

    def curable(name):
        return service(restart=["touch", name], probe={"command": ["test", "-e", name]})

    down, fine = {"probe": ill, "watch": "30s"}, {"probe": well, "watch": "1m"}
    kinds = {
        "gateway": lambda _: service(restart=["sh", "-c", "echo no such unit; exit 5"], **down),
        "ledger": lambda _: service("MANUAL", **down),
        "indexer": lambda _: service("GUARDED", **down),
        "mailer": lambda _: service(**down),
        "batch": lambda _: service(**down),
        "billing": lambda _: service(probe=ill, dependsOn=["ledger-0", "database"]),
        "cache": curable,
        "export": lambda _: service(),
        "scanner": lambda _: service(mode="observe", **down),
        "nightly": lambda _: service("MANUAL", heartbeat="5s"),
        "vault": lambda _: service("EMERGENCY", **fine),
        "uploads": lambda _: service(limits={"fileAge": {"path": "absent", "max": "1h"}}),
    }
    targets = {name: kind(name) for word, kind in kinds.items() for name in named(word)}
    targets["database"] = service(**fine, limits={"disk": {"used": "100%"}})
    targets["workers"] = service("MANUAL", each="instance")
    targets |= {f"edge-{n}": service(**fine, host=f"rack-{n % 3}") for n in range(9)}
    targets["edge-1"]["limits"] = targets["database"]["limits"].copy()
    targets |= {f"legacy-{n}": service() for n in range(total // 20)}
    for n in range(total - len(targets)):
        needs = ["database"] if n < 40 else []
        targets[f"service-{n}"] = service(**fine, dependsOn=needs)
    for n, target in enumerate(targets.values()):
        target["team"] = TEAMS[n % len(TEAMS)]
    weekly = {"match": {"team": "search"}, "cron": "0 2 * * sun", "for": "2h", "reason": "Reindex"}
    decision = {"autoApproveTimeout": "2h", **APART}
    return {"decision": decision, "targets": targets, "silences": [weekly]}


def break_things(stack):
    for name in (*named("mailer"), "service-3", "workers"):
        stack.post("/api/holds", {"target": name, "for": "3h", "reason": "Deploying 4.2"})
    silence = {"match": {"target": "batch-*"}, "for": "3h", "reason": "Moving the rack"}
    stack.post("/api/silences", silence)
    old = {"at": utcnow() - timedelta(hours=2), "fault": "gone", "evidence": "it accepts"}
    Presence(stack.redis()).note_probes({f"edge-{n}": old for n in range(6)})
    reported = [n for word in BROKEN if word not in ("nightly", "uploads") for n in named(word)]
    reports = [
        {"component": name, "type": "service_down", "message": MESSAGES[n % len(MESSAGES)]}
        for n, name in enumerate(reported)
    ]
    reports += [reports[0] | {"component": "workers", "instance": f"w{n}"} for n in range(2)]
    reports += [{"component": c, "message": "KeyError: 'customer'"} for c in ("shop", "service-5")]
    stack.post("/ingest", reports)
    stack.send_task({"note": "This has no message."})

    def settled():
        ended = [i for i in stack.incidents() if i["status"] in ("ESCALATED", "RESOLVED")]
        return {i["target"] for i in ended} >= {*named("gateway"), *named("cache")}

    wait_for(settled, 600, "the remedies")
    stack.post(f"/api/incidents/{stack.incident(target='gateway-1')['id']}/acknowledge")
    stack.post(f"/api/actions/{stack.action(target='ledger-1')['id']}/reject", {"reason": "Mine"})
    stack.post(f"/api/actions/{stack.action(target='indexer-1')['id']}/delay", {"for": "3h"})


@contextmanager
def crowd(folder, total=1000, **sections):
    """The stack, once its outages have settled. `sections` join its configuration."""

    def accept():
        with suppress(OSError):
            while True:
                listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        threading.Thread(target=accept, daemon=True).start()
        with Stack(folder, configuration(listener.getsockname()[1], total) | sections) as stack:
            break_things(stack)
            yield stack


def main(total=1000):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    temporary = tempfile.TemporaryDirectory()
    with suppress(KeyboardInterrupt), temporary as folder, crowd(folder, total) as stack:
        print(f"{stack.url}/#token={stack.token}\nIts files are in {folder}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The outages and the decoys. Each is set off, and returns what must hold besides good traffic."""

import signal
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from drills.site.site import SRV, Site
from drills.stack.subject import DrillError, until

Cured = Callable[[], bool]


@dataclass(frozen=True)
class Case:
    key: str
    name: str
    set_off: Callable[[Site], Cured | None]
    # What a healer may touch. Any other touch is needless.
    may_touch: tuple[str, ...] = ()
    # Whom a page must name, where that is not the first of those.
    blame: str = ""

    @property
    def culprit(self) -> str:
        return self.blame or next(iter(self.may_touch), "")

    @property
    def is_decoy(self) -> bool:
        return not self.key.isdecimal()


def _has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def _killed(*programs: str) -> Callable[[Site], None]:
    def kill(site: Site) -> None:
        for program in programs:
            site.signal(program)

    return kill


def _bug(name: str, app: str) -> Callable[[Site], Cured]:
    def set_off(site: Site) -> Cured:
        began, sick = time.time(), site.set_off(name, app)
        return lambda: _has_ended(sick) and all(row.who != "kernel" for row in site.ledger(began))

    return set_off


def _slots_full(site: Site) -> Cured:
    """A batch job opens transaction after transaction, and finishes none."""
    site.sql("drop user if exists batch", "create user batch")
    idle = ["psql", "-h", "127.0.0.1", "-U", "batch", "-c", "begin", "-f", "-", "shop"]
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    sessions, deadline = [], time.monotonic() + 7
    while time.monotonic() < deadline:
        sessions.append(subprocess.Popen(idle, env=site.env, **quiet))
        time.sleep(0.05 if len(sessions) < 25 else 0.15)
    # The applications renewed their connections meanwhile, and each slot they freed was taken.
    still = "select count(*) from pg_stat_activity where usename = 'batch'"
    return lambda: bool(sessions) and int(site.sql(still)) < 12


def _not_consuming(site: Site) -> Cured:
    if not site.celery.control.cancel_consumer("celery", reply=True, limit=1, timeout=20):
        raise DrillError("the worker did not answer")
    began = time.time()
    site.celery.send_task("receipt", ["stalled"])
    return lambda: ("receipt", "done", "stalled") in (row[1:] for row in site.ledger(began))


def _tasks_fail(site: Site) -> Cured:
    began, orders = time.time(), [f"lost-{number}" for number in range(10)]
    site.signal("db")
    site.celery.send_task("charge", ["lost"])
    for order in orders:
        site.celery.send_task("receipt", [order])

    def each_done_once() -> bool:
        done = [row.detail for row in site.ledger(began) if row[1:3] == ("receipt", "done")]
        return all(done.count(order) == 1 for order in orders)

    return each_done_once


def _bad_release(site: Site) -> Cured:
    site.build("v3", 'PRICES = {"tea": 3}', 'PRICES = {"Tea": 3}')
    site.deploy("v3")
    return lambda: (SRV / "current").resolve().name == site.good_release


def _disk_full(site: Site) -> None:
    line = b'127.0.0.1 - - "GET /price HTTP/1.0" 200 1 "-" "a crawler"\n'
    with suppress(OSError), (SRV / "logs/app1.access.log").open("ab", buffering=0) as log:
        while True:
            log.write(line * 1000)


def _stale_pid_file(site: Site) -> Cured:
    """As after a power cut, the number in the file has gone to another program."""
    site.signal("beat")
    (SRV / "run/celerybeat.pid").write_text(f"{site.bystander.pid}\n")
    later = time.time() + 3
    return lambda: any(row.who == "tick" for row in site.ledger(later))


def _orphan(site: Site) -> Cured:
    worker = site.set_off("fork_a_helper", "app1")
    until(worker.children, 10)
    (orphan,) = worker.children()
    site.main_process("app1").kill()
    worker.kill()
    return lambda: _has_ended(orphan)


def _expiring(site: Site) -> Cured:
    site.issue_certificate(days=2)
    served = Path("/srv/run/served.pem")

    def lasts() -> bool:
        served.write_text(ssl.get_server_certificate(("127.0.0.1", 8443), timeout=5))
        month = ["-checkend", str(30 * 86_400)]
        return bool(site.run("openssl", "x509", "-in", str(served), *month, check=False))

    until(lambda: not lasts(), 10)
    return lasts


def _frozen(site: Site) -> Cured:
    began = time.time()
    site.signal("app2", signal.SIGSTOP)
    steps = ["out", "started", "in"]
    return lambda: [row.what for row in site.ledger(began) if row.who == "app2"][-3:] == steps


def _broken_conf(site: Site) -> None:
    conf = SRV / "nginx.conf"
    site.edit(conf, conf.read_text().replace("proxy_read_timeout", "proxy_read_timout"))
    site.restart("nginx")


def _blips(site: Site) -> None:
    site.set_off("crowd_the_pool", "app1")
    time.sleep(5)
    site.drop_connections()
    time.sleep(10)


def _hang_ups(site: Site) -> None:
    head = b"POST /upload HTTP/1.1\r\nHost: shop\r\nContent-Length: 2000\r\n\r\n"
    for number in range(60):
        with socket.create_connection(("127.0.0.1", 8080), 5) as client:
            client.sendall(head + b"x" * (2000 if number % 2 else 500))
            time.sleep(0.1)
        time.sleep(0.15)


def _third_party(site: Site) -> None:
    site.payments.kill()
    site.payments.wait()
    time.sleep(25)
    site.start_payments()


def _good_release(site: Site) -> None:
    site.build("v2", '"tea": 3', '"tea": 4')
    site.deploy("v2")
    site.good_release = "v2"
    time.sleep(15)


def _busy_worker(site: Site) -> Cured:
    began = time.time()
    for _ in range(2):
        site.celery.send_task("report", [25])
    time.sleep(25)
    return lambda: sum(row.who == "report" for row in site.ledger(began)) == 2


_DB = ("db", "receipts")
# In the order in which they are played: the next outage seldom hits the same program.
CASES = [
    Case("blips", "A crowded pool for 4 s, then dropped connections", _blips),
    Case("1", "An instance is killed", _killed("app1"), ("app1",)),
    Case("2", "Deadlock, while `/healthz` is green", _bug("deadlock", "app2"), ("app2",)),
    Case("15", "The certificate is about to expire", _expiring, ("certificate",), "nginx"),
    Case("3", "The connection pool leaks", _bug("leak_connections", "app1"), ("app1",)),
    Case("9", "The worker is alive and takes no task", _not_consuming, ("worker",)),
    Case("4", "Descriptors run out", _bug("leak_descriptors", "app2"), ("app2",)),
    Case("7", "PostgreSQL is killed", _killed("db"), _DB),
    Case("5", "Memory leaks", _bug("leak_memory", "app1"), ("app1",)),
    Case("13", "A stale pid file stops beat from starting", _stale_pid_file, ("beat",)),
    Case("6", "A thread spins", _bug("spin", "app2"), ("app2",)),
    Case(
        "8",
        "Idle transactions fill every slot",
        _slots_full,
        ("batch's sessions", "receipts"),
        "db",
    ),
    Case("deploy", "A good deploy", _good_release),
    Case("hang-ups", "Clients hang up", _hang_ups),
    Case("11", "A release gives 500 on one route", _bad_release, ("release", "app1", "app2"), "v3"),
    Case("12", "Open logs fill the disk", _disk_full, ("logs",)),
    Case("busy", "Long tasks keep the queue waiting", _busy_worker),
    Case("14", "An orphan holds the port", _orphan, ("app1",)),
    Case("10", "Tasks fail while PostgreSQL is down", _tasks_fail, _DB),
    Case("16", "An instance is frozen", _frozen, ("app2",)),
    Case("18", "nginx.conf is broken", _broken_conf, ("nginx", "nginx.conf")),
    Case("third-party", "The payment provider is down for 25 s", _third_party, blame="payments"),
    Case(
        "17", "Both instances die, and nginx answers 502", _killed("app1", "app2"), ("app1", "app2")
    ),
]

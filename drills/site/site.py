"""The site under supervisord, in /srv of namespaces of its own, and what a person can do to it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import psutil
from celery import Celery

from drills.stack.subject import DrillError, until
from lazarus_tasks.launch.provision import find_server
from tests.support import ROOT, TOOLS

SRV = Path("/srv")
FILES = Path(__file__).with_name("srv")
PORTS = {"app1": 8001, "app2": 8002}


class Line(NamedTuple):
    at: float
    who: str
    what: str
    detail: str = ""


def search_path() -> str:
    servers = [find_server(name).parent for name in ("redis-server", "mongod")]
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]
    ours = [Path(sys.executable).parent, TOOLS / "nginx/usr/sbin", TOOLS / "monit/usr/bin"]
    rest = [TOOLS / "site/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
    return os.pathsep.join(map(str, [*ours, *postgres, *servers, *rest]))


class Site:
    def __init__(self, folder: Path, cleanup: ExitStack, env: dict[str, str]) -> None:
        self._folder, self._cleanup = folder, cleanup
        self.env = {"PATH": search_path(), "HOME": str(SRV), "LANG": "C.UTF-8"}
        self.env["PYTHONPATH"] = str(ROOT)
        self._own_env = env | {"PYTHONPATH": f"{TOOLS / 'site'}:{ROOT}", "C_FORCE_ROOT": "1"}
        self.celery = Celery(broker="redis://127.0.0.1:6380/0", set_as_current=False)
        # What the drill itself did, to be taken off the ledger's count.
        self.by_hand: Counter[str] = Counter()
        self.good_release = "v1"
        self.edited_at = 0.0

    def start(self) -> None:
        shutil.copytree(FILES, self._folder)
        self._folder.chmod(0o755)
        for argv in (["ip", "link", "set", "lo", "up"], ["mount", "--bind", self._folder, SRV]):
            subprocess.run(argv, env=self.env, check=True)
        self._lay_out()
        self.start_payments()
        self.bystander = self.spawn("bystander", "sleep", "infinity")
        self.spawn("supervisord", "supervisord", "-c", "supervisord.conf", **self._own_env)
        if not until(lambda: self.run("pg_isready", "-h", "127.0.0.1", check=False), 90):
            raise DrillError(f"PostgreSQL did not start; see {self._folder}/pg/db.log")
        self.sql("create user shop", "create database shop owner shop")
        self.sql("create table receipts (number text)", user="shop")

    def _lay_out(self) -> None:
        for name in ("run", "logs", "tls", "pg", "releases"):
            (SRV / name).mkdir()
        (SRV / "ledger").touch()
        self.run("chmod", "a+rwX", "run", "pg", "ledger")
        self.run("mount", "-t", "tmpfs", "-o", "size=32m", "logs", "logs")
        self._cleanup.callback(shutil.copytree, SRV / "logs", SRV / "logs-at-the-end")
        self.build("v1")
        (SRV / "current").symlink_to("releases/v1")
        for key in ("tls/ca.key", "tls/site.key"):
            self.run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", key)
        authority = ["-key", "tls/ca.key", "-subj", "/CN=authority", "-days", "365"]
        self.run("openssl", "req", "-x509", *authority, "-out", "tls/ca.pem")
        self.run("bin/renew")
        self.run("runuser", "-u", "nobody", "--", "initdb", "-NU", "postgres", "pg/data")
        with (SRV / "pg/data/postgresql.conf").open("a") as settings:
            settings.write("max_connections = 25\nunix_socket_directories = ''\nfsync = off\n")
            settings.write("log_line_prefix = '%m [%p] %q%u@%d '\n")

    def run(self, *argv: str, check: bool = True) -> str:
        """Its output if it succeeded."""
        done = subprocess.run(argv, cwd=SRV, env=self.env, capture_output=True, text=True)
        if done.returncode and check:
            raise DrillError(f"`{' '.join(argv)}` failed: {done.stdout}{done.stderr}")
        return "" if done.returncode else done.stdout

    def spawn(self, name: str, *argv: str, **env: str) -> subprocess.Popen[bytes]:
        """In a session of its own, as a daemon is. It ends with the namespace, at the latest."""
        with (SRV / f"run/{name}.out").open("ab") as log:
            return subprocess.Popen(
                argv, cwd=SRV, env=self.env | env, stdout=log, stderr=log, start_new_session=True
            )

    def sql(self, *statements: str, user: str = "postgres") -> str:
        each = [f"--command={statement}" for statement in statements]
        return self.run("psql", "-Ath", "127.0.0.1", "-U", user, *each)

    def start_payments(self) -> None:
        serve = ["python", "-m", "http.server", "-b", "127.0.0.1", "-d", "bin", "9000"]
        self.payments = self.spawn("payments", *serve)

    def build(self, release: str, *change: str) -> None:
        code = shutil.copytree(SRV / "shop", SRV / "releases" / release) / "shop.py"
        if change:
            code.write_text(code.read_text().replace(*change))

    def deploy(self, release: str) -> None:
        self.by_hand.update(["release", "app1", "app2"])
        self.run("bin/release", release, check=False)

    def restart(self, *programs: str) -> None:
        self.by_hand.update(programs)
        self.run("supervisorctl", "restart", *programs, check=False)

    def issue_certificate(self, days: int) -> None:
        self.by_hand["certificate"] += 1
        self.run("bin/renew", str(days))

    def edit(self, path: Path, text: str) -> None:
        path.write_text(text)
        self.edited_at = path.stat().st_mtime

    def drop_connections(self) -> None:
        theirs = "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'shop'"
        self.by_hand["shop's sessions"] += self.sql(theirs).split().count("t")

    def main_process(self, program: str) -> psutil.Process:
        return psutil.Process(int((SRV / f"run/{program}.pid").read_text()))

    def signal(self, program: str, number: int = signal.SIGKILL) -> None:
        main = self.main_process(program)
        for process in [main, *main.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def set_off(self, bug: str, app: str) -> psutil.Process:
        """Returns the process that now has the bug."""
        with urlopen(f"http://127.0.0.1:{PORTS[app]}/bug/{bug}", timeout=30) as answer:
            return psutil.Process(int(answer.read()))

    def ledger(self, since: float) -> list[Line]:
        rows = (row.split(" ", 3) for row in (SRV / "ledger").read_text().split("\n")[:-1])
        return [Line(float(at), *rest) for at, *rest in rows if float(at) >= since]

    def runs_tasks(self) -> bool:
        """Beat's ticks and the traffic's receipts both get done."""
        done = {line.who for line in self.ledger(time.time() - 6) if line.what == "done"}
        return done >= {"tick", "receipt"}

    def mend(self) -> None:
        """What the person on call would do about any of the outages."""
        shutil.copy(FILES / "nginx.conf", SRV)
        for log in (SRV / "logs").glob("*.access.log"):
            os.truncate(log, 0)
        self.run("supervisorctl", "stop", "all", check=False)
        self.run("fuser", "-k", *(f"{port}/tcp" for port in PORTS.values()), check=False)
        shutil.copy(FILES / "upstreams.conf", SRV)
        self.run("rm", "-f", "run/celerybeat.pid", "run/nginx-master.pid")
        self.run("ln", "-sfn", f"releases/{self.good_release}", "current")
        self.run("bin/renew")
        self.run("supervisorctl", "start", "all", check=False)

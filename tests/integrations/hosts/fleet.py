"""Two servers behind TLS, and real hosts that can be cut off and killed."""

import subprocess

import yaml

from tests.stack import clean_environment
from tests.support import LAZARUS, wait_for

# It notes each start, waits while it is told to, and only then mends the target.
_RESTART = "echo $LAZARUS_ATTEMPT >> $0.runs; while [ -e $0.wait ]; do sleep 0.1; done; rm $0.down"


def token_of(host):
    return f"token-of-{host}-0123456789abcdef"


def service(folder, name, host, **more):
    """It is down while NAME.down exists."""
    return {
        "kind": "service",
        "host": host,
        "probe": {"command": ["test", "!", "-e", f"{folder}/{name}.down"]},
        "restart": ["sh", "-c", _RESTART, f"{folder}/{name}"],
        "ladders": {"service_down": ["RESTART_SERVICE"]},
        "readyWithin": "2s",
        "timeout": "3m",
        **more,
    }


class Fleet:
    def __init__(self, folder, config, stack, network, balancer, pager):
        self.folder, self.config, self.stack = folder, config, stack
        self.network, self.balancer, self.pager = network, balancer, pager
        self.processes = {}

    def machine(self, name, host=None, **changed):
        """Its own folder, with a file that has this host's targets and nothing else."""
        (folder := self.folder / "machines" / name).mkdir(parents=True)
        own = {n: t for n, t in self.config["targets"].items() if t.get("host") == (host or name)}
        targets = {n: target for n, target in (own | changed).items() if target}
        (folder / "lazarus.yaml").write_text(yaml.safe_dump({"targets": targets}))
        self.network.add(name)
        return folder

    def start(self, name, host=None):
        arguments = ("host", host or name, "--url", self.network.url, "--ca", self.network.ca)
        with (self.folder / "machines" / name / "host.log").open("ab") as log:
            options = self._options(name, host, arguments)
            self.processes[name] = subprocess.Popen(**options, stdout=log, stderr=log)
        return self.processes[name]

    def cli(self, name, *arguments, host=None):
        options = self._options(name, host, arguments)
        return subprocess.run(**options, capture_output=True, text=True, timeout=120)

    def _options(self, name, host, arguments):
        return {
            "args": [*self.network.inside(name), *LAZARUS, *map(str, arguments)],
            "cwd": self.folder / "machines" / name,
            "env": clean_environment(LAZARUS_HOST_TOKEN=token_of(host or name)),
        }

    def bring_up(self, *names):
        for name in names:
            self.machine(name)
            self.start(name)
        self.wait_until("up", *names)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def log(self, name):
        return (self.folder / "machines" / name / "host.log").read_text()

    def hosts(self):
        return {host["name"]: host for host in self.stack.get("/api/hosts")["items"]}

    def wait_until(self, state, *names):
        def others():
            hosts = self.hosts()
            return [name for name in names if hosts[name]["state"] != state]

        try:
            wait_for(lambda: not others(), 90, f"hosts to be {state}")
        except AssertionError as error:
            raise AssertionError(f"{error}: {[(n, self.log(n)) for n in others()]}") from None

    def file(self, target, suffix):
        return self.folder / f"{target}.{suffix}"

    def fail(self, target):
        self.file(target, "down").touch()
        self.stack.report(component=target, type="service_down")

    def runs(self, target):
        file = self.file(target, "runs")
        return len(file.read_text().split()) if file.exists() else 0

    def healed(self, target, seconds=90):
        return self.stack.incident(target=target, status="RESOLVED", seconds=seconds)

    def pages(self, word):
        return [n for n in self.pager.notices if word in n["title"] and n["kind"] != "healed"]

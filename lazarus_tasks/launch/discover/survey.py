"""Ask each manager that this machine has what it runs."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lazarus_tasks.healers.managers import ManagerError
from lazarus_tasks.healers.managers.base import Found, local_pid
from lazarus_tasks.healers.managers.docker import Engine
from lazarus_tasks.healers.managers.kubernetes.cluster import Cluster, find_kubeconfig
from lazarus_tasks.healers.managers.selection import is_off_limits
from lazarus_tasks.healers.managers.supervisor import Supervisord, find_config
from lazarus_tasks.healers.managers.systemd import Systemd, main_pid
from lazarus_tasks.launch.discover import ports
from lazarus_tasks.settings.discovery import MANAGERS

# These listen on a port, but belong to the operating system.
_SYSTEM_DAEMONS = ("cups", "rpc", "avahi", "chrony", "ntp", "exim", "postfix", "nfs", "snap.")


@dataclass
class Running:
    manager: str
    found: Found
    # The keys beside its name that lead to the same manager from anywhere.
    way: dict[str, str] = field(default_factory=dict)

    def line(self, name: str | None = None) -> Any:
        name = name or self.found.name
        return {MANAGERS[self.manager][0]: name, **self.way} if self.way else name


def survey(folder: Path, beside: Path) -> tuple[list[Running], list[str]]:
    """What runs, and a line about each manager. `beside` is where the configuration will be."""
    searches: dict[str, Callable[[], Iterator[Running]]] = {
        "supervisord": lambda: _supervisor(folder, beside),
        "systemd": _systemd,
        "Docker": _docker,
        "Kubernetes": _kubernetes,
    }
    running, report = [], []
    for manager, search in searches.items():
        try:
            found = [r for r in search() if r.found.running and not is_off_limits(r.found)]
        except ManagerError as error:
            report.append(f"{manager}: {error}")
            continue
        running += sorted(found, key=lambda each: each.found.name)
        report.append(f"{manager}: found {len(found) or 'nothing'}")
    return running, report


def _supervisor(folder: Path, beside: Path) -> Iterator[Running]:
    config = find_config(folder)
    if config is None and not shutil.which("supervisorctl"):
        return
    way = {"config": str(config)} if config and find_config(beside) != config else {}
    for found in Supervisord.model_validate({"config": config, "cwd": folder}).inventory():
        pid = local_pid(found.pid or 0, found.started)
        yield Running("supervisor", replace(found, pid=pid, ports=ports.listening(pid)), way)


def _systemd() -> Iterator[Running]:
    if not shutil.which("systemctl"):
        return
    systemd = Systemd()
    names = [found.name for found in systemd.inventory() if found.running]
    properties = "Id,MainPID,ExecMainStartTimestamp,FragmentPath,Requires,BindsTo,Wants,After"
    for unit in systemd.show(names, properties) if names else ():
        pid = main_pid(unit)
        wanted = set(unit["Wants"].split()) & set(unit["After"].split())
        needs = sorted({*unit["Requires"].split(), *unit["BindsTo"].split(), *wanted})
        found = Found(unit["Id"], pid=pid, ports=ports.listening(pid), needs=tuple(needs))
        # A machine runs dozens of units that nobody there thinks of as their services.
        home_made = unit["FragmentPath"].startswith(("/etc/", "/usr/local/"))
        if (home_made or found.ports) and not found.name.startswith(_SYSTEM_DAEMONS):
            yield Running("systemd", found)


def _docker() -> Iterator[Running]:
    engine = Engine()
    if engine.address.startswith("unix://") and not os.path.lexists(engine.address[7:]):
        return
    is_usual = engine.address == "unix:///var/run/docker.sock"
    way = {} if is_usual else {"host": engine.address.replace("http://", "tcp://")}
    for found in engine.inventory():
        # Kubernetes and Swarm replace their own containers.
        if not found.labels.keys() & {"io.kubernetes.pod.name", "com.docker.swarm.task.id"}:
            local = engine.address.startswith("unix://")
            yield Running("docker", found if local else replace(found, ports=()), way)


def _kubernetes() -> Iterator[Running]:
    if not (find_kubeconfig() or "KUBERNETES_SERVICE_HOST" in os.environ):
        return
    cluster = Cluster()
    # Named, so that `kubectl config use-context` cannot turn Lazarus on another cluster.
    way = {"namespace": cluster.space, "context": cluster.context_in_use}
    for found in cluster.inventory():
        yield Running("kubernetes", found, {key: value for key, value in way.items() if value})

"""A container, or all the containers of a Compose service."""

import json
import struct
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from lazarus_tasks.healers.managers import listings
from lazarus_tasks.healers.managers.base import Manager, ManagerError, Phase, State, Usage
from lazarus_tasks.healers.managers.docker import states
from lazarus_tasks.healers.managers.docker.engine import COMPOSE, Engine, NotThere, name_of
from lazarus_tasks.healers.managers.docker.states import Inspected
from lazarus_tasks.healers.managers.memory import note, recall

# The one of a service's containers that comes first here speaks for the service.
_PRECEDENCE = (
    Phase.CHANGING,
    Phase.FAILED,
    Phase.UNHEALTHY,
    Phase.UNCHECKED,
    Phase.RUNNING,
    Phase.STOPPED,
)
_FRAME = struct.Struct(">4xI")
_SLACK = timedelta(seconds=5)


class Container(Engine, Manager):
    container: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*(/[A-Za-z0-9][\w.-]*)?\Z")]
    """A container's name, or `PROJECT/SERVICE` for all the containers of a Compose service."""

    def identity(self, thing: str | None = None) -> tuple[object, ...]:
        is_remote = self.host and self.host.startswith("tcp:")
        return *super().identity(thing), self.host if is_remote else None

    def describe(self) -> str:
        where = f" at {self.host}" if self.host else ""
        return f"have Docker{where} restart {self.container}, then those that share its network"

    def state(self, state_dir: Path) -> State:
        ask = partial(self._ask_state, state_dir)
        return listings.state(("docker", self.address), self.container, self._runs, ask)

    def restart(self, within: timedelta, state_dir: Path) -> str:
        judged = self._judged(state_dir)
        bad = [c for c, state in judged if state.phase in (Phase.FAILED, Phase.UNHEALTHY)]
        chosen = bad or [c for c, state in judged if state.phase is not Phase.STOPPED]
        said = []
        for container in chosen or [c for c, _ in judged]:
            # They keep the old network namespace, which has no interfaces any more.
            sharers = self._sharing_network_of(container)
            said.append(f"Docker restarted {self._restart(container, within)}")
            said += [f"then {self._restart(c, within)}, which shares its network" for c in sharers]
        return ", ".join(said)

    def logs(self, lines: int = 20) -> str:
        return "\n".join(self._logs(container, lines) for container, _ in self._inspect())

    def usage(self) -> Usage | None:
        """Of a service, that of its largest container."""
        running = (c for c, _ in self._inspect() if c["State"]["Running"])
        return max(map(self._usage, running), key=lambda u: u.memory or 0, default=None)

    def missing_permissions(self, with_usage: bool) -> list[str]:
        self._inspect()
        # A proxy that forbids restarts refuses this. The engine has no container of such a name.
        with suppress(NotThere):
            self.ask("POST", "/containers/_/restart")
        return []

    def _ask_state(self, state_dir: Path) -> State:
        found = (state for _, state in self._judged(state_dir))
        return min(found, key=lambda state: _PRECEDENCE.index(state.phase))

    def _judged(self, state_dir: Path) -> list[tuple[Inspected, State]]:
        return [
            (
                container,
                states.state_of(container, now, self._on_purpose(container, now, state_dir)),
            )
            for container, now in self._inspect()
        ]

    def _inspect(self) -> list[tuple[Inspected, datetime]]:
        names = [self.container]
        project, _, service = self.container.partition("/")
        if service:
            labels = (f"project={project}", f"service={service}", "oneoff=False")
            names = sorted(map(name_of, self.containers(label=[COMPOSE + each for each in labels])))
        answers = [self.ask("GET", f"/containers/{name}/json") for name in names]
        found = [(answer.json(), answer.now) for answer in answers]
        # The engine would also take the name for the beginning of another container's id.
        if not found or any(c["Name"] != f"/{n}" for (c, _), n in zip(found, names, strict=True)):
            raise ManagerError(f"Docker has no container or Compose service named {self.container}")
        return found

    def _on_purpose(self, container: Inspected, now: datetime, state_dir: Path) -> bool | None:
        """Only the engine's events tell a stop from a crash, and it soon forgets them."""
        state = container["State"]
        if state["Status"] not in ("running", "exited"):
            return None
        if state["Running"]:
            return self._stop_among_events(container, now, now)
        file, ending = state_dir / f"ending-{container['Name'][1:]}.json", state["FinishedAt"]
        if (known := recall(file)) and known[0] == ending:
            return bool(known[1])
        ended = datetime.fromisoformat(ending)
        # The engine logs the end only after cleaning up, and waits for an `until` in the future.
        verdict = self._stop_among_events(container, ended, max(now, ended + timedelta(seconds=2)))
        if verdict is not None:
            note(file, [ending, verdict])
        return verdict

    def _stop_among_events(
        self, container: Inspected, at: datetime, until: datetime
    ) -> bool | None:
        started = datetime.fromisoformat(container["State"]["StartedAt"])
        since = max(started, at - _patience(container) - _SLACK)
        if since >= until:
            return None
        filters = {"container": [container["Id"]], "event": ["kill", "stop", "die"]}
        query = {
            "since": f"{since.timestamp():.9f}",
            "until": f"{until.timestamp():.9f}",
            "filters": json.dumps(filters),
        }
        lines = self.ask("GET", "/events", params=query).body.splitlines()
        return states.stopped_on_purpose(map(json.loads, lines))

    def _sharing_network_of(self, container: Inspected) -> list[Inspected]:
        return [
            self.ask("GET", f"/containers/{other['Id']}/json").json()
            for other in self.containers(status=["running"])
            if _refers_to(other["HostConfig"].get("NetworkMode", ""), container)
        ]

    def _restart(self, container: Inspected, within: timedelta) -> str:
        patience = _patience(container)
        path, query = f"/containers/{container['Id']}/restart", {"t": int(patience.total_seconds())}
        self.ask("POST", path, max(within, patience + _SLACK).total_seconds(), params=query)
        return str(container["Name"][1:])

    def _logs(self, container: Inspected, lines: int) -> str:
        query = {"stdout": "true", "stderr": "true", "tail": lines}
        data = self.ask("GET", f"/containers/{container['Id']}/logs", params=query).body
        # Without a terminal, each piece follows a header that gives its length.
        pieces, at = ([data], len(data)) if container["Config"]["Tty"] else ([], 0)
        while at + _FRAME.size <= len(data):
            start = at + _FRAME.size
            at = start + _FRAME.unpack_from(data, at)[0]
            pieces.append(data[start:at])
        return b"".join(pieces).decode(errors="replace").rstrip()

    def _usage(self, container: Inspected) -> Usage:
        query = {"stream": "false", "one-shot": "true"}
        stats = self.ask("GET", f"/containers/{container['Id']}/stats", params=query).json()
        memory, detail = stats["memory_stats"].get("usage"), stats["memory_stats"].get("stats", {})
        # As `docker stats` does, leave out the file cache that the kernel can drop.
        cache = detail.get("total_inactive_file", detail.get("inactive_file", 0))
        cpu = stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9
        return Usage(memory and memory - cache, container["HostConfig"]["Memory"] or None, cpu)

    def _runs(self) -> listings.Runs:
        # Status reads "Up 3 hours (healthy)". One that counts in seconds may be a new run.
        unsure = ("second", "unhealthy", "starting")
        return {
            name_of(container): container["Id"]
            for container in self.containers(status=["running"])
            if not any(word in container["Status"] for word in unsure)
        }


def _patience(container: Inspected) -> timedelta:
    """How long it gets between the stop signal and SIGKILL."""
    label = (container["Config"]["Labels"] or {}).get("autoheal.stop.timeout", "")
    own = container["Config"].get("StopTimeout")
    seconds = int(label) if label.isdecimal() and len(label) < 6 else 10 if own is None else own
    return timedelta(seconds=seconds if seconds >= 0 else 3600)


def _refers_to(network_mode: str, container: Inspected) -> bool:
    kind, _, other = network_mode.partition(":")
    by_id = len(other) >= 12 and container["Id"].startswith(other)
    return kind == "container" and (by_id or container["Name"] == f"/{other.lstrip('/')}")

"""The way to a Docker engine, and what it runs."""

import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from lazarus_tasks.healers.managers import http
from lazarus_tasks.healers.managers.base import Connection, Found, ManagerError
from lazarus_tasks.healers.managers.memory import recall

COMPOSE = "com.docker.compose."
# One entry of the engine's list of containers.
Summary = dict[str, Any]


class NotThere(ManagerError):
    pass


class Engine(Connection):
    subject = "container"
    host: Annotated[str, Field(pattern=r"^(unix|tcp)://\S+\Z")] | None = None
    """The engine's `unix://` or `tcp://` address. By default it is found as the `docker` command
    finds it."""

    @cached_property
    def address(self) -> str:
        """Found as the `docker` command finds it."""
        host = self.host or os.environ.get("DOCKER_HOST") or _host_of_context()
        if host.startswith("unix://"):
            return host
        if not host.startswith("tcp://") or (not self.host and os.environ.get("DOCKER_TLS_VERIFY")):
            hint = "run a worker on that machine, and give the target a `host`"
            raise ManagerError(f"Lazarus reaches Docker by neither ssh nor TLS; {hint}")
        return host.replace("tcp", "http", 1)

    def inventory(self) -> list[Found]:
        # A container of `docker compose run` is a job.
        kept = [c for c in self.containers() if labels_of(c).get(f"{COMPOSE}oneoff") != "True"]
        of_service: dict[str | None, list[str]] = {}
        for container in kept:
            of_service.setdefault(_service_of(container), []).append(name_of(container))
        return [
            Found(
                name_of(container),
                labels_of(container),
                running=container["State"] in ("running", "restarting"),
                image=container["Image"],
                part_of=_service_of(container),
                ports=_published(container),
                needs=tuple(n for s in _needed(container) for n in of_service.get(s, ())),
            )
            for container in kept
        ]

    def containers(self, **filters: list[str]) -> list[Summary]:
        query = {"all": "true", "filters": json.dumps(filters)}
        return list(self.ask("GET", "/containers/json", params=query).json())

    def ask(
        self, method: str, path: str, seconds: float | None = None, **options: Any
    ) -> http.Answer:
        who, client = f"Docker at {self.address}", http.client_for(self.address)
        try:
            answer = http.request(
                client, who, method, path, seconds or self.timeout.total_seconds(), **options
            )
        except http.Denied as error:
            hint = "add it to the group docker, which is as good as root, or use a socket proxy"
            raise ManagerError(f"{error}; {hint}", final=True) from None
        if answer.status in (401, 403):
            raise ManagerError(f"{who} refuses {method} {path}; allow that", final=True)
        if answer.status >= 400:
            kind = NotThere if answer.status == 404 else ManagerError
            raise kind(f"{who} answered: {answer.message()}")
        return answer


def name_of(container: Summary) -> str:
    # Its other names are those of links, such as /web/db.
    names = container["Names"] or [container["Id"]]
    return str(min(names, key=lambda name: name.count("/"))).lstrip("/")


def labels_of(container: Summary) -> dict[str, str]:
    return container["Labels"] or {}


def _service_of(container: Summary) -> str | None:
    project, service = (labels_of(container).get(COMPOSE + key) for key in ("project", "service"))
    return f"{project}/{service}" if service else None


def _needed(container: Summary) -> list[str]:
    """Compose writes `depends_on` as db:service_healthy:false,cache:service_started:false."""
    labels = labels_of(container)
    needs = (need.split(":") for need in labels.get(f"{COMPOSE}depends_on", "").split(",") if need)
    project = labels.get(f"{COMPOSE}project")
    return [
        f"{project}/{need[0]}" for need in needs if "service_completed_successfully" not in need
    ]


def _published(container: Summary) -> tuple[tuple[str, int], ...]:
    return tuple(
        (port.get("IP") or "0.0.0.0", port["PublicPort"])
        for port in container["Ports"] or ()
        if port["Type"] == "tcp" and port.get("PublicPort")
    )


def _host_of_context() -> str:
    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    config = recall(folder / "config.json") or {}
    name = os.environ.get("DOCKER_CONTEXT") or config.get("currentContext") or "default"
    if name == "default":
        return "unix:///var/run/docker.sock"
    meta = folder / "contexts" / "meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json"
    if not (context := recall(meta)):
        raise ManagerError(f"the Docker context {name} cannot be read; set DOCKER_HOST")
    return str(context["Endpoints"]["docker"]["Host"])

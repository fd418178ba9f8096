"""opencode's HTTP API."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lazarus_tasks.healers import probes
from lazarus_tasks.healers.agent.declaration import Server
from lazarus_tasks.healers.base import HealError, Reading
from lazarus_tasks.healers.locks import locked

_SESSION_ID = re.compile(r"ses_\w{1,64}", re.ASCII)
_RELOAD_DUE = "reload-due"


class Opencode:
    def __init__(self, server: Server, state_dir: Path, timeout: float) -> None:
        self.server, self.state_dir, self.timeout = server, state_dir, timeout

    def call(self, method: str, path: str, body: Any = None, **query: int) -> Any:
        import httpx

        server = self.server
        place: Mapping[str, str] = {"directory": server.directory} if server.directory else {}
        try:
            answer = probes.http_client().request(
                method,
                server.url.rstrip("/") + path,
                params={**place, **query},
                json=body,
                auth=(server.username, server.password) if server.password else None,
                timeout=self.timeout,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = str(error) or type(error).__name__
            raise HealError(f"opencode at {server.url} does not answer: {why}") from None
        if answer.status_code == 401:
            raise Refused("opencode refused the password; set `opencode.password`", final=True)
        try:
            data = answer.json() if answer.content else None
        except ValueError:
            raise Refused(f"{server.url} is not opencode's API; check `opencode`") from None
        if not answer.is_success:
            # Only the name: the text of a configuration error quotes the whole file, keys and all.
            name = data.get("name", "") if isinstance(data, dict) else ""
            said = f"opencode answered {method} {path} with {answer.status_code} {name}".strip()
            raise Refused(said, final=answer.status_code == 404)
        return data

    def health(self) -> Reading:
        try:
            answer = self.call("GET", "/global/health")
        except Refused as error:
            # Something is alive there, so restarting it on this evidence could abort work.
            return Reading.cannot_tell(str(error))
        except HealError as error:
            return Reading.present(str(error))
        if isinstance(answer, dict) and answer.get("healthy"):
            return Reading.gone(f"opencode at {self.server.url} is healthy")
        return Reading.present(f"opencode at {self.server.url} does not say that it is healthy")

    def agents(self) -> dict[str, str | None]:
        """The agents that it has loaded, each with its own model, if it has one."""
        return {
            agent["name"]: model_name(agent.get("model")) for agent in self.call("GET", "/agent")
        }

    def windows(self) -> dict[str, int]:
        """The models that it can use, each with its context window; 0 when that is unknown."""
        return {
            f"{provider['id']}/{name}": model.get("limit", {}).get("context", 0)
            for provider in self.call("GET", "/config/providers")["providers"]
            for name, model in provider["models"].items()
        }

    def at_work(self) -> dict[str, dict[str, Any]]:
        statuses = self.call("GET", "/session/status")
        return {key: status for key, status in statuses.items() if status["type"] != "idle"}

    def session(self, reported_id: str) -> dict[str, Any]:
        """The session of this project that a report names."""
        if not _SESSION_ID.fullmatch(reported_id):
            raise HealError("context.sessionId is not the id of an opencode session", final=True)
        session: dict[str, Any] = self.call("GET", session_path(reported_id))
        if session["directory"] != self.call("GET", "/path")["directory"]:
            raise HealError(
                f"session {reported_id} is in another project; see `opencode.directory`", final=True
            )
        return session

    def reload_if_idle(self) -> bool:
        """A reload aborts every running session of the project, so it never happens under one."""
        with locked(self.state_dir):
            if self.at_work():
                return False
            (self.state_dir / _RELOAD_DUE).unlink(missing_ok=True)
            self.call("POST", "/instance/dispose")
            # Nothing is loaded again, plugins included, until something is asked.
            self.agents()
        return True

    def reload_soon(self) -> bool:
        """Now if it is idle, else it stays due until it is."""
        (self.state_dir / _RELOAD_DUE).touch()
        return self.reload_if_idle()

    @property
    def reload_is_due(self) -> bool:
        return (self.state_dir / _RELOAD_DUE).exists()


class Refused(HealError):
    """It answered, but not with what was asked for."""


def session_path(session_id: str) -> str:
    return f"/session/{quote(session_id, safe='')}"


def model_name(model: Mapping[str, Any] | None) -> str | None:
    return f"{model['providerID']}/{model['modelID']}" if model else None


def model_parts(name: str) -> dict[str, str]:
    provider, _, model = name.partition("/")
    return {"providerID": provider, "modelID": model}

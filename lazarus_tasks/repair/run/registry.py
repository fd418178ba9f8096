"""The agents' registry: a JSON object that says, by name, how each one is doing."""

import fcntl
import json
from typing import Any, Literal

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.files import replace_keeping
from lazarus_tasks.settings.schema import Settings

Status = Literal["active", "unresponsive", "recovering", "failed"]


def mark(settings: Settings, name: str, status: Status) -> None:
    """Whatever else the file holds is kept."""
    home = journal.folder(settings, "agents")
    path = settings.repair.agent_registry or home / "registry.json"
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            agents: dict[str, Any] = json.loads(decode(content_of(path) or b"{}"))
            if agents.setdefault(name, {}).get("status") == status:
                return
        except (ValueError, AttributeError):
            raise LazarusError(
                f"{path} is not a JSON object of agents by name, so {name} was not marked "
                f"{status}. Correct it, or change repair.agentRegistry."
            ) from None
        agents[name] |= {"status": status, "since": utcnow().isoformat()}
        if kept := replace_keeping(path, json.dumps(agents, indent=2).encode() + b"\n", home):
            kept.replace(home / "registry.previous")

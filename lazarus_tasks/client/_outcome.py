"""How a reported error stands."""

from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from ._http import Server


@dataclass(frozen=True)
class Outcome:
    """`state` is pending, healing, healed, unhealed (only a person can go on) or unreachable."""

    state: str
    message: str
    directive: dict[str, Any] | None = None

    @property
    def healed(self) -> bool:
        return self.state == "healed"

    @property
    def is_open(self) -> bool:
        return self.state in ("pending", "healing")

    @classmethod
    def of(cls, server: Server, error_id: str) -> Self:
        reply = server.ask("GET", "/outcome?" + urlencode({"error": error_id}))
        if not reply.ok or "state" not in reply.body:
            return cls("unreachable", f"Lazarus cannot be asked ({reply.problem})")
        return cls(reply.body["state"], reply.body["message"], reply.body.get("directive"))

"""How the latest task of an opencode session stands, read from its messages."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

from lazarus_tasks.healers.agent.opencode import Opencode, model_name, session_path
from lazarus_tasks.healers.base import HealError

Message = dict[str, Any]

RETRY_NOTE = (
    "The last attempt at this task stopped on an error. "
    "Carry on with it, and do not repeat steps that are already done."
)
_INPUTS = {
    "text": ("text",),
    "file": ("mime", "filename", "url"),
    "agent": ("name",),
    "subtask": ("prompt", "description", "agent", "model", "command"),
}
_OVERFLOW = "ContextOverflowError"
_OUTPUTS = ("text", "reasoning", "tool")


class State(Enum):
    DONE = auto()
    CANCELLED = auto()
    WORKING = auto()
    # Running, but its call to the model has brought nothing yet.
    WAITING = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Task:
    session: str
    prompt: Message
    replies: list[Message]
    # opencode's status of the session; None when it is idle.
    status: dict[str, Any] | None

    @classmethod
    def read(cls, api: Opencode, session: str) -> Self:
        path, limit = f"{session_path(session)}/message", 20
        while True:
            before = api.call("GET", path, limit=1)
            status = api.at_work().get(session)
            messages = api.call("GET", path, limit=limit)
            if status is None and messages[-1:] != before:
                continue  # it started or stopped between the looks
            for index in reversed(range(len(messages))):
                if messages[index]["info"]["role"] == "user" and _inputs(messages[index]):
                    replies = [m for m in messages[index:] if m["info"]["role"] == "assistant"]
                    return cls(session, messages[index], replies, status)
            if len(messages) < limit:
                raise HealError(f"session {session} has been given no task", final=True)
            limit *= 10

    @property
    def id(self) -> str:
        return str(self.prompt["info"]["id"])

    @property
    def agent(self) -> str:
        return str(self.prompt["info"]["agent"])

    @property
    def model(self) -> str:
        return str(model_name(self.prompt["info"]["model"]))

    @property
    def last_model(self) -> str:
        """It differs from `model` when another one was asked to compact the session."""
        return str(model_name(self.replies[-1]["info"])) if self.replies else self.model

    @property
    def state(self) -> State:
        if self.status:
            calling = self.status["type"] == "retry" or not self._has_output
            return State.WAITING if calling else State.WORKING
        if self._error.get("name") == "MessageAbortedError":
            return State.CANCELLED
        last = self._steps[-1]["info"] if self._steps else {}
        finished = last.get("finish") not in (None, "error", "tool-calls") and "error" not in last
        return State.DONE if finished else State.FAILED

    @property
    def has_answered(self) -> bool:
        """The model took the task, and nothing has gone wrong since."""
        if self.status and self.status["type"] == "busy":
            return any(_is_output(step) for step in self._steps)
        return self.state is State.DONE

    @property
    def is_refused(self) -> bool:
        """It has failed, or opencode has been turned away twice and will go on trying."""
        return self.state is State.FAILED or (self.status or {}).get("attempt", 0) >= 2

    @property
    def is_compacting(self) -> bool:
        return bool(self.status and self.replies and self.replies[-1]["info"].get("summary"))

    @property
    def is_compacted(self) -> bool:
        last = self.replies[-1]["info"] if self.replies else {}
        return bool(last.get("summary") and last.get("finish") and "error" not in last)

    @property
    def overflowed(self) -> bool:
        """Also when a compaction that was tried since has failed for some other reason."""
        names = [reply["info"].get("error", {}).get("name") for reply in self.replies]
        return self.state is State.FAILED and _OVERFLOW in names

    @property
    def is_too_long(self) -> bool:
        """For the model that was asked last."""
        return self._error.get("name") == _OVERFLOW

    @property
    def is_retry(self) -> bool:
        return any(part.get("text") == RETRY_NOTE for part in self.prompt["parts"])

    @property
    def last_call_at(self) -> float:
        return float((self.replies or [self.prompt])[-1]["info"]["time"]["created"]) / 1000

    @property
    def problem(self) -> str:
        if self.status:
            return str(self.status.get("message", "the model has not answered"))[:300]
        said = self._error.get("data", {}).get("message") or self._error.get("name")
        return str(said or "it stopped without an answer")[:300]

    def again(self) -> dict[str, Any]:
        """The same request, with the same limits on its tools."""
        info = self.prompt["info"]
        kept = {key: info[key] for key in ("agent", "tools", "system", "format") if key in info}
        note = {"type": "text", "text": RETRY_NOTE, "synthetic": True}
        return {**kept, "parts": [note, *_inputs(self.prompt)]}

    @property
    def _steps(self) -> list[Message]:
        return [reply for reply in self.replies if not reply["info"].get("summary")]

    @property
    def _has_output(self) -> bool:
        return bool(self.replies) and _is_output(self.replies[-1])

    @property
    def _error(self) -> dict[str, Any]:
        return dict(self.replies[-1]["info"].get("error", {})) if self.replies else {}


def _is_output(reply: Message) -> bool:
    return any(part["type"] in _OUTPUTS for part in reply["parts"])


def _inputs(message: Message) -> list[dict[str, Any]]:
    """What the user gave, without what opencode added to it."""
    return [
        {key: part[key] for key in ("type", *_INPUTS[part["type"]]) if key in part}
        for part in message["parts"]
        if part["type"] in _INPUTS and not part.get("synthetic")
    ]

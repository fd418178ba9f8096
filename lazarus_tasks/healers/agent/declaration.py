"""What an `agent` target declares, and so by which way each action reaches the agent."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.enums import ActionType
from lazarus_tasks.settings.base import (
    Argv,
    Interval,
    LocalPath,
    Names,
    Seconds,
    Section,
    Url,
    listed,
    mistake,
    nearest,
)
from lazarus_tasks.settings.policy import ActionName

ACTIONS: tuple[str, ...] = (
    ActionType.MODEL_FALLBACK,
    ActionType.COMPACT_SESSION,
    ActionType.TASK_RETRY,
    ActionType.AGENT_RESTART,
    ActionType.AGENT_RELOAD,
)
Way = Literal["restart", "reload", "directive", "file", "opencode"]


def _agent_action(name: str) -> str:
    if name not in ACTIONS:
        raise ValueError(f"{name} is no action for an agent; {nearest(name, list(ACTIONS))}")
    return name


def _all_or_some(value: object) -> object:
    return (list(ACTIONS) if value else []) if isinstance(value, bool) else listed(value)


class Server(Section):
    url: Url
    """The server's address."""
    username: str = "opencode"
    """The user to log in as."""
    password: str | None = Field(default=None, repr=False)
    """That user's password."""
    directory: str | None = None
    """The project, as a path on opencode's side, when the server holds several."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Declaration(Restartable):
    agent: str | None = None
    """The one agent that this target stands for. Use either this or `each`."""
    opencode: Server | None = None
    """The opencode server. An address alone is short for `{url: ADDRESS}`."""
    config: LocalPath | None = None
    """The file that names the agent's model: `opencode.json` or `oh-my-opencode-theseus.json`.
    Either may be `.jsonc`."""
    models: Names = Field(default_factory=list)
    """The chain of models, with the usual one first. A chain in a theseus file takes precedence."""
    cool_down: Seconds = timedelta(minutes=15)
    """How long after the latest fallback the first model returns. With `0`, the fallback stays
    until `lazarus rollback`."""
    reload: Argv | None = None
    """A command that makes the agent read its configuration again. It also runs after each change
    to `config`."""
    directives: Annotated[
        list[Annotated[ActionName, AfterValidator(_agent_action)]], BeforeValidator(_all_or_some)
    ] = Field(default_factory=list)
    """The actions that the agent carries out itself, or `true` for all five."""
    answer_within: Interval = timedelta(seconds=30)
    """How long the agent has to answer a directive. With `wrapped`, the default is two minutes."""
    wrapped: bool = False
    """Says that its calls go through the Python client's `wrap`, in place of `directives`."""

    @model_validator(mode="before")
    @classmethod
    def _as_the_wrapper_needs(cls, written: Any) -> Any:
        if not isinstance(written, dict) or written.get("wrapped") is not True:
            return written
        for key in ("directives", "each", "opencode", "config"):
            if written.get(key):
                raise mistake("cannot be used with `wrapped`; give it a target of its own", key)
        fallback = [ActionType.MODEL_FALLBACK] if written.get("models") else []
        # A retry is answered when the model has answered, which can take minutes.
        patient = {} if {"answerWithin", "answer_within"} & set(written) else {"answerWithin": "2m"}
        return written | patient | {"directives": [*fallback, ActionType.TASK_RETRY]}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.agent and self.each:
            raise mistake("names one agent, but `each` stands for many; keep one of them", "agent")
        if len(set(self.models)) < len(self.models) or len(self.models) == 1:
            raise mistake("must list two or more different models, the usual one first", "models")
        if self.models and not self.way(ActionType.MODEL_FALLBACK):
            raise mistake(
                "has no effect without `config` (the file that names the agent's model) "
                "or `directives: [MODEL_FALLBACK]`, or `wrapped: true`",
                "models",
            )
        if (self.opencode or self.config) and not all("/" in model for model in self.models):
            raise mistake("opencode names a model as provider/model", "models")
        if self.config and not (self.agent or self.each):
            raise mistake(
                "needs to know whose entry to change; "
                "add `agent: NAME`, or `each: context.agentName`",
                "config",
            )
        return self

    def way(self, action: str) -> Way | None:
        """The operator's command comes first, then a directive, then opencode's file and API."""
        if action == ActionType.AGENT_RESTART and self.can_restart:
            return "restart"
        if action == ActionType.AGENT_RELOAD and self.reload:
            return "reload"
        if action in self.directives:
            return "directive"
        if action == ActionType.MODEL_FALLBACK:
            return "file" if self.config else None
        by_api = action in ACTIONS and action != ActionType.AGENT_RESTART
        return "opencode" if by_api and self.opencode else None

    def config_folder(self) -> Path:
        assert self.config
        return self.config.resolve().parent

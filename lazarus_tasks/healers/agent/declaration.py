"""What an `agent` target declares, and so by which way each action reaches the agent."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lazarus_tasks.healers.base import Healer
from lazarus_tasks.model.words import ActionType
from lazarus_tasks.settings.base import (
    Argv,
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
Way = Literal["directive", "file", "command", "opencode"]


def _agent_action(name: str) -> str:
    if name not in ACTIONS:
        raise ValueError(f"{name} is no action for an agent; {nearest(name, list(ACTIONS))}")
    return name


class Server(Section):
    url: Url
    username: str = "opencode"
    password: str | None = Field(default=None, repr=False)
    # The project, when the server holds several. It is a path on opencode's side.
    directory: str | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Declaration(Healer):
    agent: str | None = None
    opencode: Server | None = None
    config: LocalPath | None = None
    models: Names = Field(default_factory=list)
    # Zero keeps the fallback until someone rolls it back.
    cool_down: Seconds = timedelta(minutes=15)
    restart: Argv | None = None
    reload: Argv | None = None
    directives: Annotated[
        list[Annotated[ActionName, AfterValidator(_agent_action)]], BeforeValidator(listed)
    ] = Field(default_factory=list)
    answer_within: Annotated[Seconds, Field(gt=timedelta(0))] = timedelta(seconds=30)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.agent and self.each:
            raise mistake("names one agent, but `each` stands for many; keep one of them", "agent")
        if len(set(self.models)) < len(self.models) or len(self.models) == 1:
            raise mistake("must list two or more different models, the usual one first", "models")
        if self.models and not self.way(ActionType.MODEL_FALLBACK):
            raise mistake(
                "has no effect without `config` (the file that names the agent's model) "
                "or `directives: [MODEL_FALLBACK]`",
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
        for key, action in (
            ("restart", ActionType.AGENT_RESTART),
            ("reload", ActionType.AGENT_RELOAD),
        ):
            if getattr(self, key) and action in self.directives:
                raise mistake(f"{action} is also under `directives`; keep one of them", key)
        return self

    def way(self, action: str) -> Way | None:
        if action in self.directives:
            return "directive"
        if self.command_for(action):
            return "command"
        if action == ActionType.MODEL_FALLBACK:
            return "file" if self.config else None
        by_api = action in ACTIONS and action != ActionType.AGENT_RESTART
        return "opencode" if by_api and self.opencode else None

    def command_for(self, action: str) -> list[str] | None:
        if action == ActionType.AGENT_RESTART:
            return self.restart
        return self.reload if action == ActionType.AGENT_RELOAD else None

    def config_folder(self) -> Path:
        assert self.config
        return self.config.resolve().parent

"""Settings of script repair."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from lazarus_tasks.settings.base import (
    Argv,
    Interval,
    LocalPath,
    Names,
    Pattern,
    Seconds,
    Section,
    folder_of,
    listed,
    mistake,
    nearest,
)

DEFAULT_ROUTE = "default"
Language = Literal["python", "shell", "node", "other"]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _schema(value: Any, info: ValidationInfo) -> Path | dict[str, Any]:
    if isinstance(value, str):
        return folder_of(info) / Path(value).expanduser()
    if not isinstance(value, dict):
        raise ValueError("must be a JSON Schema, or the path of a file that holds one")
    return value


def _cron_fields(schedule: str) -> str:
    if len(schedule.split()) not in (5, 6):
        raise ValueError("must have five or six cron fields, such as '0 3 * * *'")
    return schedule


def _branch_prefix(prefix: str) -> str:
    parts = prefix.rstrip("/").split("/")
    odd = any(not (char.isalnum() or char in "/._-") for char in prefix) or ".." in prefix
    if odd or any(not part or part[0] in ".-" or part.endswith(".lock") for part in parts):
        raise ValueError("must be the start of a branch name, such as lazarus/fix")
    return prefix


Schema = Annotated[Path | dict[str, Any], PlainValidator(_schema)]


class Criteria(Section):
    """What a run must show. `contains`, `regexMatch` and `schema` look at standard output."""

    exit_code: Annotated[tuple[int, ...], BeforeValidator(listed), Field(min_length=1)] = (0,)
    contains: Names = Field(default_factory=list)
    regex_match: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    not_contains: Names = Field(default_factory=list)
    stderr_contains: Names = Field(default_factory=list)
    stderr_not_contains: Names = Field(default_factory=list)
    duration_less_than: Interval | None = None
    json_schema: Schema | None = Field(default=None, alias="schema")

    @property
    def describes_output(self) -> bool:
        return bool(self.contains or self.regex_match) or self.json_schema is not None


class DeclaredFile(Section):
    """A file that the script needs, and what may stand in for it."""

    path: LocalPath
    # By default, told from the file's extension.
    format: Literal["json", "yaml", "toml", "text"] | None = None
    # For a missing file: text, or data to write as JSON or YAML.
    default: Any = None
    # For a missing or broken file.
    template: LocalPath | None = None
    # The last resort for a corrupt file, which is reported as data loss.
    empty: Any = None
    json_schema: Schema | None = Field(default=None, alias="schema")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _toml_is_text(self) -> Self:
        for key in ("default", "empty"):
            toml = (self.format or self.path.suffix[1:]) == "toml"
            if toml and not isinstance(getattr(self, key), str | None):
                raise mistake("write the contents of a TOML file as text", key)
        return self


class ScriptEntry(Section):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    path: LocalPath
    description: str = ""
    # A note for readers: Lazarus starts nothing by the clock.
    schedule: Annotated[str, AfterValidator(_cron_fields)] | None = None
    script_type: Language | None = None
    role: Literal["script", "tool", "agent"] = "script"
    interpreter: Argv | None = None
    args: list[str] = Field(default_factory=list)
    timeout: Interval | None = None
    working_dir: LocalPath | None = None
    environment: Names = Field(default_factory=list)
    setup_commands: Names = Field(default_factory=list)
    # Left out, `lazarus run` may run the script again and the pipeline does not.
    idempotent: bool | None = None
    success_criteria: Criteria = Field(default_factory=Criteria)
    verify: Argv | None = None
    partial_output: Criteria | None = None
    input_schema: Schema | None = None
    files: list[DeclaredFile] = Field(default_factory=list)
    fallbacks: Names = Field(default_factory=list)
    allowed_files: Names = Field(default_factory=list)
    forbidden_files: Names = Field(default_factory=list)
    custom_prompt: str = ""
    apply: bool = False


class Git(Section):
    create_pr: bool = True
    remote: Annotated[str, Field(pattern=r"^\w[\w./-]*$")] = "origin"
    branch_prefix: Annotated[str, AfterValidator(_branch_prefix)] = "lazarus/fix"
    draft_pr: bool = False
    auto_merge: bool = False
    merge_method: Literal["squash", "merge", "rebase"] = "squash"
    checks_timeout: Seconds = timedelta(minutes=5)
    commit_message_template: str = "Fix {script_name}\n\n{error_summary}"
    pr_title_template: str = "Fix {script_name}: {error_summary}"
    pr_body_template: str = ""


class Repair(Section):
    protected: Names = Field(default_factory=lambda: ["architecture/**/*.md"])
    # Too large to copy: the scratch copy links to these.
    linked: Names = Field(default_factory=list)
    edge_cases: Path = Path("edge_cases")
    agent_registry: LocalPath | None = None
    sandbox: bool = True
    # The waits before each rerun after a transient error. By default, it goes by `defaults`.
    backoff: Annotated[list[Seconds] | None, BeforeValidator(listed)] = None
    install_packages: bool = False


def _agent(value: object) -> object:
    if isinstance(value, bool) or value in ("claude", "off"):
        return value not in (False, "off")
    if not isinstance(value, list) or not value:
        raise ValueError("must be `claude`, `off`, or a command as a list of arguments")
    return [str(word) for word in value]


class ScriptHealing(Section):
    """The keys of `healing` that concern scripts."""

    max_attempts: Annotated[int, Field(ge=1, le=10)] = 3
    timeout_per_attempt: Interval = timedelta(seconds=300)
    total_timeout: Interval = timedelta(seconds=900)
    # True is Claude Code, False is none, and a list is a command that stands in for it.
    agent: Annotated[bool | list[str], PlainValidator(_agent)] = True
    # Names or patterns of the variables that the agent gets besides the usual ones.
    agent_env: Names = Field(default_factory=list)
    claude_model: str | None = None
    max_turns: Annotated[int, Field(ge=1, le=100)] = 30
    max_cost_per_attempt: Annotated[Dollars, Field(gt=0)] = 1.0
    max_cost_per_day: Dollars = 10.0
    allowed_tools: Names = Field(default_factory=list)
    forbidden_tools: Names = Field(default_factory=list)
    # For every script. A script's own `allowedFiles` replace these; forbidden ones add up.
    allowed_files: Names = Field(default_factory=list)
    forbidden_files: Names = Field(default_factory=list)


class ScriptReference(Section):
    """The keys by which a target names its script."""

    # The name of an entry in `scripts`, or a path.
    script: str
    idempotent: bool | None = None
    _entry: ScriptEntry | None = None

    @property
    def entry(self) -> ScriptEntry:
        assert self._entry, "set when the whole configuration is loaded"
        return self._entry

    @property
    def may_rerun(self) -> bool:
        """The target or its entry says so, and neither says otherwise."""
        return {self.idempotent, self.entry.idempotent} - {None} == {True}


class ScriptSettings(Section):
    """The top-level sections that concern scripts."""

    # Files of the original script tool start with it.
    version: str | None = None
    scripts: list[ScriptEntry] = Field(default_factory=list)
    routes: dict[str, str] = Field(default_factory=dict)
    git: Git = Field(default_factory=Git)
    repair: Repair = Field(default_factory=Repair)

    def script_named(self, name: str) -> ScriptEntry | None:
        return next((entry for entry in self.scripts if entry.name == name), None)

    def script_at(self, path: Path) -> ScriptEntry | None:
        real = path.resolve()
        return next((entry for entry in self.scripts if entry.path.resolve() == real), None)

    @model_validator(mode="after")
    def _scripts_exist(self) -> Self:
        names = [entry.name for entry in self.scripts]
        used: dict[tuple[str | int, ...], str] = {("routes", r): n for r, n in self.routes.items()}
        for number, entry in enumerate(self.scripts):
            if entry.name in names[:number]:
                raise mistake(f"{entry.name} is taken; rename one", "scripts", number, "name")
            used |= {("scripts", number, "fallbacks", n): f for n, f in enumerate(entry.fallbacks)}
        for place, name in used.items():
            if name not in names:
                hint = nearest(name, names) if names else "declare it under `scripts`"
                raise mistake(f"{name} is no script; {hint}", *place)
        return self

    @model_validator(mode="after")
    def _targets_find_scripts(self, info: ValidationInfo) -> Self:
        for name, target in getattr(self, "targets", {}).items():
            if isinstance(target, ScriptReference):
                path = folder_of(info) / Path(target.script).expanduser()
                declared = self.script_named(target.script) or self.script_at(path)
                target._entry = declared or ScriptEntry(name=name, path=path)
        return self

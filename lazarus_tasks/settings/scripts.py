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
    """The exit codes that count as success."""
    contains: Names = Field(default_factory=list)
    """Texts that standard output must hold."""
    regex_match: Annotated[list[Pattern], BeforeValidator(listed)] = Field(default_factory=list)
    """Patterns that standard output must match."""
    not_contains: Names = Field(default_factory=list)
    """Texts that neither standard output nor standard error may hold."""
    stderr_contains: Names = Field(default_factory=list)
    """Texts that standard error must hold."""
    stderr_not_contains: Names = Field(default_factory=list)
    """Texts that standard error may not hold."""
    duration_less_than: Interval | None = None
    """The run must take less time than this."""
    json_schema: Schema | None = Field(default=None, alias="schema")
    """A JSON Schema that standard output must fit, inline or in a file."""

    @property
    def describes_output(self) -> bool:
        return bool(self.contains or self.regex_match) or self.json_schema is not None


class DeclaredFile(Section):
    """A file that the script needs, and what may stand in for it."""

    path: LocalPath
    """The file."""
    format: Literal["json", "yaml", "toml", "text"] | None = None
    """The file's format. By default its extension decides."""
    default: Any = None
    """The contents for a missing file: text, or data to write as JSON or YAML."""
    template: LocalPath | None = None
    """A file to copy in place of a missing or broken one."""
    empty: Any = None
    """The contents for a corrupt file, as a last resort. Using them is reported as data loss."""
    json_schema: Schema | None = Field(default=None, alias="schema")
    """A JSON Schema that the file must fit, inline or in a file."""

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
    """The name by which commands, routes, fallbacks and targets refer to the script."""
    path: LocalPath
    """The script's file."""
    description: str = ""
    """What the script is for. The coding agent reads it."""
    schedule: Annotated[str, AfterValidator(_cron_fields)] | None = None
    """A note for readers. Lazarus starts nothing by the clock."""
    script_type: Language | None = None
    """The language. By default the `#!` line decides, or else the extension."""
    role: Literal["script", "tool", "agent"] = "script"
    """An `agent` also fails by answering `{"status": "error"}` or `{"success": false}`. The role
    also sets the default timeout."""
    interpreter: Argv | None = None
    """The command that runs the script. By default `python3`, `bash` or `node` is taken from
    PATH."""
    args: list[str] = Field(default_factory=list)
    """The arguments to use when none are given."""
    timeout: Interval | None = None
    """After this long the script's process group is killed. The default is 30 s for a tool and 60 s
    for an agent; otherwise it is 60 s for Python, 90 s for Node, 180 s for shell and 120 s for the
    rest."""
    working_dir: LocalPath | None = None
    """The folder to run in. By default a script that is called by name runs in the configuration's
    folder, and one called by path in the current folder."""
    environment: Names = Field(default_factory=list)
    """The names of the variables that it needs. If one is unset, the coding agent is not called."""
    setup_commands: Names = Field(default_factory=list)
    """Shell lines to run before the first run. Their failure starts no repair, and `diagnose` and
    `--dry-run` leave them out."""
    idempotent: bool | None = None
    """With `false`, it is never run again for real. With `true`, the pipeline may run it too. If
    this is left out, only `lazarus run` may run it again."""
    success_criteria: Criteria = Field(default_factory=Criteria)
    """What a run must show in order to pass."""
    verify: Argv | None = None
    """A command that must also pass after a repair."""
    partial_output: Criteria | None = None
    """What the output of a run that timed out must show in order to be accepted. The default is
    `successCriteria`, if those describe output."""
    input_schema: Schema | None = None
    """A JSON Schema for the JSON on standard input, inline or in a file."""
    files: list[DeclaredFile] = Field(default_factory=list)
    """The files that the script needs, and what may stand in for them. A path alone is short for
    `{path: PATH}`."""
    fallbacks: Names = Field(default_factory=list)
    """The names of scripts to try in its place."""
    allowed_files: Names = Field(default_factory=list)
    """The only files that a patch may change. These replace `healing.allowedFiles`."""
    forbidden_files: Names = Field(default_factory=list)
    """Files that a patch may not change, in addition to `healing.forbiddenFiles`."""
    custom_prompt: str = ""
    """Further instructions for the coding agent."""
    apply: bool = False
    """Always put a fix in place, as `--apply` does."""


class Git(Section):
    create_pr: bool = True
    """With `false`, the fix's branch stays local."""
    remote: Annotated[str, Field(pattern=r"^\w[\w./-]*\Z")] = "origin"
    """The remote to push to."""
    branch_prefix: Annotated[str, AfterValidator(_branch_prefix)] = "lazarus/fix"
    """The start of each fix's branch name."""
    draft_pr: bool = False
    """Opens pull requests as drafts, which are never merged."""
    auto_merge: bool = False
    """Merges the pull request once its checks have passed."""
    merge_method: Literal["squash", "merge", "rebase"] = "squash"
    """How it is merged."""
    checks_timeout: Seconds = timedelta(minutes=5)
    """How long to wait for its checks."""
    commit_message_template: str = "Fix {script_name}\n\n{error_summary}"
    """The commit's message. Templates may use `{script_name}`, `{script_path}`, `{error_summary}`,
    `{changes_summary}`, `{files_changed}`, `{verification_result}`, `{attempts}` and
    `{duration}`."""
    pr_title_template: str = "Fix {script_name}: {error_summary}"
    """The pull request's title."""
    pr_body_template: str = ""
    """The start of the pull request's body. The evidence always follows it."""


class Repair(Section):
    protected: Names = Field(default_factory=lambda: ["architecture/**/*.md"])
    """Patterns of files that are never mended. While one is damaged, nothing in the project is
    repaired."""
    linked: Names = Field(default_factory=list)
    """Paths that are too large to copy for a trial, and are linked instead."""
    edge_cases: Path = Path("edge_cases")
    """The folder that gets a page about each fault."""
    agent_registry: LocalPath | None = None
    """The JSON file that holds each agent's status. The default is
    `.lazarus-history/agents/registry.json`."""
    sandbox: bool = True
    """Whether trials run under bubblewrap."""
    backoff: Annotated[list[Seconds] | None, BeforeValidator(listed)] = None
    """The waits before each rerun after a transient error. The default is 2, 4, 8 and 16 s, or one
    wait of 10 s under a configuration without `defaults: 2`."""
    install_packages: bool = False
    """Whether Lazarus installs a missing package that the project's requirements name."""


def _agent(value: object) -> object:
    if isinstance(value, bool) or value in ("claude", "off"):
        return value not in (False, "off")
    if not isinstance(value, list) or not value:
        raise ValueError("must be `claude`, `off`, or a command as a list of arguments")
    return [str(word) for word in value]


class ScriptHealing(Section):
    """The keys of `healing` that concern scripts."""

    max_attempts: Annotated[int, Field(ge=1, le=10)] = 3
    """How many tries the coding agent gets in one repair. A missing package gets one."""
    timeout_per_attempt: Interval = timedelta(seconds=300)
    """How long one call of the coding agent, or one `verify` command, may take."""
    total_timeout: Interval = timedelta(seconds=900)
    """How long a script's whole repair may take. A real run that has begun may finish, unless you
    pass `--timeout`."""
    agent: Annotated[bool | list[str], PlainValidator(_agent)] = True
    """The coding agent: `claude` or `true` for Claude Code, `off` or `false` for none, or a command
    of your own."""
    agent_env: Names = Field(default_factory=list)
    """More variables for the coding agent, as names or as patterns such as `MY_*`."""
    claude_model: str | None = None
    """The model that Claude Code uses. The default is its own."""
    max_turns: Annotated[int, Field(ge=1, le=100)] = 30
    """How many turns Claude Code may take in one try."""
    max_cost_per_attempt: Annotated[Dollars, Field(gt=0)] = 1.0
    """The most that one try may cost, in dollars."""
    max_cost_per_day: Dollars = 10.0
    """The most that the coding agent may cost in one UTC day, in dollars."""
    allowed_tools: Names = Field(default_factory=list)
    """The tools that Claude Code may use, by default Read, Edit and Write. Allowing `Bash` lets it
    out of its folder."""
    forbidden_tools: Names = Field(default_factory=list)
    """Tools that Claude Code may not use."""
    allowed_files: Names = Field(default_factory=list)
    """The only files that a patch may change. By default it may change any."""
    forbidden_files: Names = Field(default_factory=list)
    """Files that no patch may change."""


class ScriptReference(Section):
    """The keys by which a target names its script."""

    script: str
    """The name of an entry under `scripts`, or a path."""
    idempotent: bool | None = None
    """Says that the script is safe to run again. No repair is offered unless this is true here or
    on the script, and false on neither."""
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

    version: str | None = None
    """Accepted and ignored, because files of the `lazarus-heal` tool start with it."""
    scripts: list[ScriptEntry] = Field(default_factory=list)
    """The scripts that `lazarus run` knows by name. Declaring a script agrees to its being run
    again after a failure, unless it has `idempotent: false`."""
    routes: dict[str, str] = Field(default_factory=dict)
    """The script that `lazarus run --route` starts for each task type. The one under `default`
    takes unknown types, and is the last fallback."""
    git: Git = Field(default_factory=Git)
    """How a fix to a script becomes a branch and a pull request."""
    repair: Repair = Field(default_factory=Repair)
    """Settings of script repair that hold for every script."""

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

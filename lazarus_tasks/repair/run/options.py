"""What the caller of one run has chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lazarus_tasks import process
from lazarus_tasks.repair.run.execution import OnStart


@dataclass(frozen=True)
class Options:
    max_attempts: int | None = None
    total_seconds: float | None = None
    # True for `--rerun`, and False for `--no-rerun`.
    rerun: bool | None = None
    # `heal` asks for a verified fix, and `run` for the job's work.
    heal: bool = False
    dry_run: bool = False
    apply: bool = False
    publish: bool = True
    # The task type, when a route chose the script.
    route: str | None = None
    # The pipeline tells people itself, and gives the script no input.
    by_pipeline: bool = False
    env: dict[str, str] = field(default_factory=dict)
    # Gives the input again, or None if it cannot.
    replay: Callable[[], bytes | None] = bytes
    on_note: Callable[[str], None] = lambda _: None
    on_start: OnStart | None = None
    on_output: process.OnOutput | None = None

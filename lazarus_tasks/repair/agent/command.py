"""One call of the coding agent: Claude Code, or the command that stands in for it."""

import json
import math
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.agent import spending
from lazarus_tasks.repair.agent.environment import for_agent
from lazarus_tasks.repair.run.execution import REPAIRING, OnStart
from lazarus_tasks.settings.schema import Settings

_EDITING = ("Read", "Edit", "Write")
# Approving one of these outright would let it reach outside the working directory.
_FILE_TOOLS = {*_EDITING, "Glob", "Grep", "MultiEdit", "NotebookEdit"}


@dataclass(frozen=True)
class Answer:
    explanation: str
    # In dollars; None if the agent did not say.
    cost: float | None
    timed_out: bool = False
    # Why it stopped early, and whether that was only one of our own caps.
    error: str = ""
    capped: bool = False


def program(settings: Settings) -> str:
    """Raises LazarusError if there is none."""
    agent = settings.healing.agent
    if not agent:
        raise LazarusError("healing.agent is off")
    name = "claude" if agent is True else agent[0]
    if found := shutil.which(settings.folder / name if "/" in name else name):
        return str(Path(found).absolute())
    hint = "install Claude Code, or set healing.agent" if agent is True else "check healing.agent"
    raise LazarusError(f"{name} is not found; {hint}")


def command(settings: Settings, budget: float, *, read_only: bool) -> list[str]:
    healing = settings.healing
    if isinstance(healing.agent, list):
        return [program(settings), *healing.agent[1:]]
    rules = ["Read"] if read_only else healing.allowed_tools or list(_EDITING)
    rules = [rule for rule in rules if not {rule, _tool(rule)} & set(healing.forbidden_tools)]
    options = {
        "--output-format": "json",
        "--tools": ",".join(dict.fromkeys(map(_tool, rules))),
        "--permission-mode": "acceptEdits",
        "--max-turns": str(healing.max_turns),
        "--max-budget-usd": f"{budget:.4f}",
        # The repository's own settings could run hooks.
        "--setting-sources": "user",
    }
    optional = {
        "--model": healing.claude_model,
        "--allowedTools": ",".join(rule for rule in rules if _tool(rule) not in _FILE_TOOLS),
        "--disallowedTools": ",".join(healing.forbidden_tools),
    }
    options |= {option: value for option, value in optional.items() if value}
    words = [word for pair in options.items() for word in pair]
    return [program(settings), "-p", *words, "--strict-mcp-config", "--no-session-persistence"]


def ask(
    settings: Settings,
    prompt: str,
    folder: Path,
    *,
    timeout: float,
    read_only: bool = False,
    on_start: OnStart | None = None,
) -> Answer:
    """Raises LazarusError if the agent may not be called."""
    program(settings)
    day = utcnow().date()
    budget = spending.reserve(settings, day)
    own = {REPAIRING: "1", "PWD": str(folder), "LAZARUS_MAX_COST_USD": f"{budget:.4f}"}
    done = process.run(
        command(settings, budget, read_only=read_only),
        timeout=timeout,
        cwd=folder,
        env=for_agent(settings) | own,
        stdin=prompt.encode(errors="replace"),
        keep=1024 * 1024,
        on_start=on_start,
    )
    result = _result(done.stdout)
    cost = result.get("total_cost_usd")
    if isinstance(cost, int | float) and 0 <= cost < math.inf:
        spending.settle(settings, day, budget, cost)
    else:
        cost = None
    patterns = settings.security.patterns
    said = redact(str(result.get("result", "") if result else done.stdout), patterns).strip()
    if done.ok and not result.get("is_error"):
        return Answer(said[-4000:], cost)
    subtype = str(result.get("subtype", ""))
    if capped := subtype.startswith("error_max_"):
        error = f"reached its cap on {'turns' if subtype.endswith('turns') else 'money'}"
    else:
        error = said[:300] if result and said else redact(done.summary(), patterns)
    return Answer("", cost, done.timed_out, error, capped)


def _tool(rule: str) -> str:
    return rule.partition("(")[0].strip()


def _result(output: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError, IndexError):
        result = json.loads(output)
        # With `verbose` in the user's settings, every message is listed and the result is last.
        result = result[-1] if isinstance(result, list) else result
        return result if isinstance(result, dict) else {}
    return {}

"""What a manager forgets or never counts, kept in the target's folder for every worker to read."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lazarus_tasks.healers.managers.base import CRASHES, CRASHES_WITHIN, STABLE_AFTER, Phase, State
from lazarus_tasks.settings.home import write_private


def recall(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None


def note(file: Path, facts: Any) -> None:
    # `lazarus check` may run as a user who cannot write there.
    with suppress(OSError):
        write_private(file, json.dumps(facts).encode())


def with_crash_loop(state: State, state_dir: Path, now: float) -> State:
    """The manager's count of restarts is a total, so a loop shows only in how fast it grows."""
    stable = state.uptime is not None and state.uptime >= STABLE_AFTER
    if state.restarts is None or stable or state.phase in (Phase.STOPPED, Phase.FAILED):
        return state
    file = state_dir / "restarts.json"
    before = recall(file) or []
    # A restart by a person, or by Lazarus, sets the count back.
    reset = any(count > state.restarts for _, count in before)
    recent = (pair for pair in before if now - pair[0] <= CRASHES_WITHIN.total_seconds())
    seen = [] if reset else list(recent)
    if not seen or seen[-1][1] != state.restarts:
        note(file, seen := [*seen, [now, state.restarts]])
    # A count that was first seen while the target was young had only just been reached.
    crashes = state.restarts - max(seen[0][1] - 1, 0)
    if crashes < CRASHES:
        return state
    said = f"it keeps crashing, and has been restarted {crashes} times: {state.detail}"
    return replace(state, phase=Phase.CRASH_LOOP, detail=said)

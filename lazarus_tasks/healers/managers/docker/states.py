"""What the engine says about a container, as a state."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from lazarus_tasks.healers.managers.base import Exit, Phase, State, local_pid

Inspected = dict[str, Any]

# HUP, USR1 and USR2 ask for a reload.
_HARMLESS_SIGNALS = ("1", "10", "12")


def stopped_on_purpose(events: Iterable[dict[str, Any]]) -> bool | None:
    """None if the engine, which keeps only its last few hundred events, has forgotten."""
    seen = {
        event["Action"]
        for event in events
        if event["Actor"]["Attributes"].get("signal") not in _HARMLESS_SIGNALS
    }
    if seen & {"kill", "stop"}:
        return True
    return False if "die" in seen else None


def state_of(container: Inspected, now: datetime, on_purpose: bool | None) -> State:
    """`on_purpose`: someone has asked for the end of its present or last run."""
    name, state = container["Name"].lstrip("/"), container["State"]
    said = partial(State, restarts=container["RestartCount"])
    if state["Status"] == "running":
        return _running(container, now, bool(on_purpose))
    if state["Status"] == "restarting":
        return said(Phase.CHANGING, f"Docker is about to start {name} again", exit=_exit(state))
    if state["Status"] != "exited":
        return said(Phase.STOPPED, f"{name} is {state['Status']} in Docker")
    # Under these policies Docker would have started it again, had it not been told to stop it.
    kept_up = container["HostConfig"]["RestartPolicy"]["Name"] in ("always", "unless-stopped")
    if state["Error"] and not on_purpose:
        return said(Phase.FAILED, f"Docker could not start {name}: {state['Error']}")
    if on_purpose or kept_up:
        return said(Phase.STOPPED, f"{name} was stopped in Docker")
    if on_purpose is None:
        return said(Phase.STOPPED, f"Docker no longer knows whether someone stopped {name}")
    ended = f"{name} has ended, and Docker does not start it again"
    return said(Phase.FAILED, ended, exit=_exit(state))


def _running(container: Inspected, now: datetime, being_stopped: bool) -> State:
    name, state = container["Name"].lstrip("/"), container["State"]
    started = datetime.fromisoformat(state["StartedAt"])
    said = partial(
        State,
        uptime=max(now - started, timedelta()),
        pid=local_pid(state["Pid"], started.timestamp()),
        restarts=container["RestartCount"],
    )
    health = state.get("Health") or {}
    if being_stopped:
        return said(Phase.CHANGING, f"someone is stopping {name} in Docker")
    if health.get("Status") == "starting":
        return said(Phase.UNCHECKED, f"{name} runs, but has not yet passed its health check")
    if health.get("Status") == "unhealthy":
        output = " ".join(health["Log"][-1]["Output"].split()) if health["Log"] else ""
        return said(Phase.UNHEALTHY, f"{name} fails its Docker health check: {output}".rstrip(": "))
    if health.get("Status") == "healthy":
        return said(Phase.RUNNING, f"{name} passes its Docker health check", checked=True)
    return said(Phase.RUNNING, f"{name} runs in Docker")


def _exit(state: dict[str, Any]) -> Exit:
    code = state["ExitCode"]
    if state["OOMKilled"] and code:
        return Exit(code, out_of_memory=True)
    return Exit.by_signal(code - 128) if 128 < code < 160 else Exit(code)

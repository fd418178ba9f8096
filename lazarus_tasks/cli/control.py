"""Commands that decide, and that stop or start healing."""

import subprocess
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from lazarus_tasks.cli.app import DataDir, Json, Url, app, connect
from lazarus_tasks.cli.output import complain, outcome_of, print_json, say, when

if TYPE_CHECKING:
    from lazarus_tasks.cli.remote import Remote

ActionId = Annotated[str, typer.Argument(metavar="ACTION", help="Its id, from `lazarus status`.")]
IncidentId = Annotated[
    str, typer.Argument(metavar="INCIDENT", help="Its id, from `lazarus incidents`.")
]
Target = Annotated[str, typer.Argument(help="A target's name.")]
Reason = Annotated[str, typer.Option(help="Why, for the timeline and the audit trail.")]
Length = Annotated[
    str, typer.Option("--for", metavar="TIME", help="For how long, such as 90s, 10m or 2h.")
]
Start = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="TIME",
        help="When to begin: a time such as 2030-01-31T22:00, or a wait such as 2h.",
    ),
]


def _post(remote: "Remote", kind: str, subject: str, act: str, body: Any = None) -> Any:
    return remote.call("POST", f"/api/{kind}/{quote(subject, safe='')}/{act}", body)


def _report(answer: Any, as_json: bool, text: str) -> None:
    if as_json:
        print_json(answer)
    else:
        say(text)


def follow(remote: "Remote", action: Any) -> Any:
    """The action once it has ended, or is held back."""
    while action["status"] in ("PENDING", "RUNNING") and not action["waitingFor"]:
        time.sleep(0.2)
        action = remote.call("GET", f"/api/actions/{action['id']}")
    return action


def conclusion(action: Any) -> str:
    if action["waitingFor"]:
        return f"{action['type']} waits, and runs when it can: {action['waitingFor']}"
    if action["status"] == "OBSERVED":
        return f"{action['type']} was not run: the mode is observe. Give the target `mode: act`."
    outcome = (outcome_of(action) or action["status"]).lower().replace("_", " ")
    return f"{action['type']}: {outcome}. {(action['result'] or {}).get('message', '')}"


@app.command()
def approve(
    action: ActionId, url: Url = None, data_dir: DataDir = None, json: Json = False
) -> None:
    """Let a waiting action run."""
    done = _post(connect(url, data_dir), "actions", action, "approve")
    _report(done, json, f"Approved on {done['target']}: {', then '.join(done['plan'])}")


@app.command()
def reject(
    action: ActionId,
    reason: Reason = "",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Stop a waiting action for good, and escalate its incident."""
    done = _post(connect(url, data_dir), "actions", action, "reject", {"reason": reason})
    _report(done, json, f"Rejected {done['type']} on {done['target']}. The incident is escalated.")


@app.command()
def modify(
    action: ActionId,
    rung: Annotated[
        str | None, typer.Option(help="The rung to run instead: its number from 1, or its action.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Choose the value of a declared parameter."
        ),
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Replace a waiting action with another rung, or other parameters."""
    if any("=" not in pair for pair in settings or ()):
        raise typer.BadParameter("write it as NAME=VALUE", param_hint="--set")
    body = {"rung": rung, "parameters": dict(pair.split("=", 1) for pair in settings or ())}
    new = _post(connect(url, data_dir), "actions", action, "modify", body)
    text = f"It is now {new['id']}, which is {new['status']}: {', then '.join(new['plan'])}"
    _report(new, json, text)


@app.command()
def delay(
    action: ActionId,
    length: Length = "10m",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Put off a waiting action. This does not approve it."""
    done = _post(connect(url, data_dir), "actions", action, "delay", {"for": length})
    then = "It approves itself" if done["autoApproveAt"] else "You will be asked again"
    _report(done, json, f"{then} {when(done['dueAt'])}.")


@app.command()
def rollback(
    action: ActionId, url: Url = None, data_dir: DataDir = None, json: Json = False
) -> None:
    """Undo an action, unless someone has changed the thing since."""
    remote = connect(url, data_dir)
    done = follow(remote, _post(remote, "actions", action, "rollback"))
    _report(done, json, conclusion(done))
    raise typer.Exit(done["status"] != "COMPLETED")


@app.command()
def ack(
    incident: IncidentId, url: Url = None, data_dir: DataDir = None, json: Json = False
) -> None:
    """Acknowledge an incident, which stops its reminders."""
    _report(
        _post(connect(url, data_dir), "incidents", incident, "acknowledge"), json, "Acknowledged."
    )


@app.command()
def mute(
    incident: IncidentId,
    length: Length = "1h",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Stop notifications about a fault for a time; `--for 0` ends that. Healing goes on."""
    done = _post(connect(url, data_dir), "incidents", incident, "mute", {"for": length})
    until = done["mutedUntil"]
    _report(done, json, f"Muted. That ends {when(until)}." if until else "No longer muted.")


@app.command()
def resolve(
    incident: IncidentId,
    reason: Reason = "",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Close an incident by hand, and withdraw what waits for approval."""
    done = _post(connect(url, data_dir), "incidents", incident, "resolve", {"reason": reason})
    _report(done, json, "Resolved.")


@app.command()
def retry(
    incident: IncidentId, url: Url = None, data_dir: DataDir = None, json: Json = False
) -> None:
    """Start an escalated incident's ladder again."""
    done = _post(connect(url, data_dir), "incidents", incident, "retry")
    _report(done, json, done["timeline"][-1]["text"])


@app.command()
def pause(
    reason: Reason = "", url: Url = None, data_dir: DataDir = None, json: Json = False
) -> None:
    """Stop all healing. Errors are still taken in and classified."""
    done = connect(url, data_dir).call("POST", "/api/pause", {"reason": reason})
    _report(done, json, "Healing is paused until `lazarus resume`.")


@app.command()
def resume(
    target: Annotated[str | None, typer.Argument(help="Lift this target's halt or hold.")] = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """End the pause, or whatever stops one target."""
    done = connect(url, data_dir).call("POST", "/api/resume", {"target": target})
    nothing = f"{target} had no halt or hold." if target else "Healing was not paused."
    _report(done, json, f"Lifted {', '.join(done['lifted'])}." if done["lifted"] else nothing)


@app.command()
def reload(url: Url = None, data_dir: DataDir = None, json: Json = False) -> None:
    """Put the configuration in force now, even where it removes or loosens something."""
    done = connect(url, data_dir).call("POST", "/api/reload")
    _report(done, json, f"The configuration is in force in all {len(done['inForce'])} parts.")


@app.command()
def reset(target: Target, url: Url = None, data_dir: DataDir = None, json: Json = False) -> None:
    """Close a target's breakers, restore its budget, and trust its remedies again."""
    done = connect(url, data_dir).call("POST", "/api/reset", {"target": target})
    _report(done, json, f"{target} is reset: its remedies may run again, with a full budget.")


@app.command()
def hold(
    target: Target,
    length: Length,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="Run this, and end the hold when it ends."),
    ] = None,
    start: Start = None,
    reason: Reason = "",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Keep Lazarus off a target, as during a deploy. The hold expires by itself."""
    if command and start:
        raise typer.BadParameter("a command runs now, so its hold cannot start later")
    remote = connect(url, data_dir)
    body = {"target": target, "for": length, "from": start and moment(start), "reason": reason}
    held = remote.call("POST", "/api/holds", body)
    if not command:
        begins = f" {when(held['since'])}" if start else ""
        return _report(held, json, f"{target} is on hold{begins}. That ends {when(held['until'])}.")
    try:
        _await_running_heal(remote, target)
        status = subprocess.call(command)
    except OSError as error:
        complain(f"{command[0]}: {error.strerror}")
        status = 127
    finally:
        _release(remote, held)
    raise typer.Exit(status if status >= 0 else 128 - status)


def moment(text: str) -> str:
    from datetime import UTC, datetime

    from lazarus_tasks.settings.base import read_duration

    try:
        return datetime.fromisoformat(text).astimezone().isoformat()
    except ValueError:
        try:
            return (datetime.now(UTC) + read_duration(text)).isoformat()
        except ValueError:
            hint = "write a local time like 2030-01-31T22:00, or a wait like 2h"
            raise typer.BadParameter(hint, param_hint="--from") from None


def _await_running_heal(remote: "Remote", target: str) -> None:
    """A deploy must not start in the middle of a restart that began before the hold."""
    told = False
    while any(
        target in (each["name"], each["name"].partition("/")[0])
        and (each["lease"] or {}).get("phase") in ("applying", "pending")
        for each in remote.call("GET", "/api/targets")["items"]
    ):
        if not told:
            told = True
            print(f"Waiting for a heal of {target} that had already begun.", file=sys.stderr)
        time.sleep(0.2)


def _release(remote: "Remote", held: Any) -> None:
    from lazarus_tasks.model.base import LazarusError

    try:
        remote.call("DELETE", f"/api/holds/{held['id']}", target=held["target"])
    except LazarusError as error:
        complain(f"The hold could not be lifted, and expires {when(held['until'])}. {error}")

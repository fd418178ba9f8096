"""Commands for maintenance on many targets."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from lazarus_tasks.cli.app import DataDir, Json, Url, app, connect
from lazarus_tasks.cli.control import Length, Reason, Start, moment
from lazarus_tasks.cli.output import print_json, print_table, say, when
from lazarus_tasks.model.text import short

Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Cover only the targets that have this one."),
]
_FEW = 5


@app.command()
def silence(
    length: Length,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="TARGET", help="The targets, by name or * pattern."),
    ] = None,
    team: Only = None,
    host: Only = None,
    group: Only = None,
    start: Start = None,
    reason: Reason = "",
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Stop remedies and pages for many targets. The silence expires by itself."""
    keys = {"target": targets, "team": team, "host": host, "group": group}
    if not (match := {key: values for key, values in keys.items() if values}):
        raise typer.BadParameter("name a target, --team, --host or --group; '*' stands for all")
    body = {"match": match, "for": length, "from": start and moment(start), "reason": reason}
    made = connect(url, data_dir).call("POST", "/api/silences", body)
    if json:
        return print_json(made)
    begins = "" if made["active"] else f" {when(made['since'])}"
    say(f"Silenced{begins}: {_covered(made)}. That ends {when(made['until'])}.")
    return say(f"To end it sooner: lazarus unsilence {made['id']}")


@app.command()
def silences(url: Url = None, data_dir: DataDir = None, json: Json = False) -> None:
    """List the silences that are in force or to come."""
    found = connect(url, data_dir).call("GET", "/api/silences")
    if json:
        return print_json(found)
    if not found["items"]:
        return say("No silence is in force or planned.")
    rows = (
        (
            each["id"],
            "in force" if each["active"] else when(each["since"]),
            when(each["until"]),
            _covered(each),
            each["by"],
            short(each["reason"]),
        )
        for each in found["items"]
    )
    return print_table(("Silence", "Starts", "Ends", "Targets", "By", "Reason"), rows)


@app.command()
def unsilence(
    silence: Annotated[str, typer.Argument(help="Its id, from `lazarus silences`.")],
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """End a silence now. What is still broken is then handled."""
    done = connect(url, data_dir).call("DELETE", f"/api/silences/{quote(silence, safe='')}")
    return print_json(done) if json else say("The silence has ended.")


def _covered(shown: Any) -> str:
    names = shown["targets"]
    more = f" and {len(names) - _FEW:,} more" if len(names) > _FEW else ""
    return (", ".join(names[:_FEW]) or "none") + more

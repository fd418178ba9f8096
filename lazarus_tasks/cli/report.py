"""Commands that look back: the report on a period, and the audit trail."""

from datetime import datetime
from typing import Annotated, Any

import typer

from lazarus_tasks.cli.app import After, Config, DataDir, Json, Limit, Url, app, connect
from lazarus_tasks.cli.output import print_json, print_next, print_table, say
from lazarus_tasks.model.text import short

_VERDICTS = {True: ("met", "green"), False: ("MISSED", "red"), None: ("cannot tell", None)}
_UNITS = {"falseHeals": "{:,} known", "meanSecondsToHeal": "{:.1f}s"}


@app.command()
def report(
    since: Annotated[
        str, typer.Option(metavar="TIME", help="How far to look back, such as 12h or 30d.")
    ] = "7d",
    config: Config = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Show how healing went in a period, and what to change."""
    from lazarus_tasks.cli.remote import Unreachable
    from lazarus_tasks.model.base import utcnow
    from lazarus_tasks.repair import journal
    from lazarus_tasks.settings.base import read_duration
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    try:
        start = utcnow() - read_duration(since)
    except (ValueError, OverflowError):
        raise typer.BadParameter("write it like 12h or 30d", param_hint="--since") from None
    scripts = journal.recovery_metrics(load(find_config(config)), start)
    try:
        shown = connect(url, data_dir, config).call("GET", "/api/report", since=since)
    except Unreachable as error:
        # Script repair needs no server, so its figures stand alone.
        if url or not scripts["total_errors"]:
            raise
        shown = {"problem": str(error)}
    if json:
        return print_json(shown | {"scripts": scripts})
    if "problem" in shown:
        say(shown["problem"], "yellow")
    else:
        say(f"The last {since}. Incidents: {shown['incidents']:,}. Reports: {shown['reports']:,}.")
        _print_criteria(shown["criteria"])
    _print_recovery(shown.get("recovery"), scripts)
    if "problem" not in shown:
        _print_record(shown)
        _print_trust(shown)
    return None


@app.command()
def audit(
    limit: Limit = 20,
    after: After = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """List what operators did, newest first."""
    page = connect(url, data_dir).call("GET", "/api/audit", limit=limit, after=after)
    if json:
        return print_json(page)
    if not page["items"]:
        return say("No operator's act is on record.")
    rows = (
        (
            f"{datetime.fromisoformat(item['at']).astimezone():%Y-%m-%d %H:%M:%S}",
            item["actor"],
            item["act"],
            short(f"{item['subject']} {item['detail']}", 600),
        )
        for item in page["items"]
    )
    print_table(("Local time", "Who", "Act", "Subject and detail"), rows)
    return print_next(page)


def _print_criteria(criteria: list[Any]) -> None:
    say("\nSuccess criteria", "bold")
    for row in criteria:
        verdict, style = _VERDICTS[row["met"]]
        form = _UNITS.get(row["id"], "{:.1%}")
        value = "nothing to count" if row["value"] is None else form.format(row["value"])
        say(f"  {row['name']}: {value} (goal {row['goal']}: {verdict})", style)
        say(f"    {row['counted']}", "dim")


def _print_recovery(incidents: Any, scripts: Any) -> None:
    rows = [("Script runs here", scripts["auto_recovered"], scripts["total_errors"])]
    rows += (
        [("Incidents", incidents["autoRecovered"], incidents["totalErrors"])] if incidents else []
    )
    say("\nRecovery rate (goal 90%)", "bold")
    lines = [
        f"  {name}: {good / total:.1%}, {good:,} of {total:,} recovered with no person"
        for name, good, total in rows
        if total
    ]
    say("\n".join(lines) or "  Nothing to count.")


def _print_record(shown: Any) -> None:
    _table(
        "Actions, the most effective first",
        ("Action", "Attempts", "Verified", "Unverified", "Relapsed", "Mean time"),
        [
            (
                row["action"],
                row["attempts"],
                f"{row['verified']} ({row['successRate']:.0%})",
                row["unverified"],
                row["relapsed"],
                f"{row['averageMs'] / 1000:.1f}s",
            )
            for row in shown["actions"]
        ],
    )
    _table(
        "Faults that keep coming back, though each heal works",
        ("Heals", "Latest incident", "Error"),
        [(r["heals"], r["incidentId"], _error(r["target"], r)) for r in shown["recurring"]],
    )
    _table(
        "The commonest unknown errors",
        ("Reports", "Latest incident", "Error"),
        [
            (r["reports"], r["incidentId"], _error(r["component"], r))
            for r in shown["unknownErrors"]
        ],
    )


def _print_trust(shown: Any) -> None:
    _table(
        "Remedies that may no longer run as AUTO; `lazarus reset TARGET` restores them",
        ("Target", "Why"),
        [(row["target"], row["reason"]) for row in shown["demoted"]],
    )
    for row in shown["promotions"]:
        say(f"\nProposed: {row['type']} from {row['from']} to {row['to']}", "bold")
        say(f"  All {row['heals']} heals on {', '.join(row['targets'])} were verified and lasted.")
        if others := row["unprovenTargets"]:
            say(f"  It would also cover, with no record: {short(', '.join(others), 300)}")
        say(f"  The rule is at {row['rule']}. To accept, merge this into lazarus.yaml:\n")
        say(row["yaml"].rstrip())


def _error(where: str, row: Any) -> str:
    return short(f"{where}: {row['message']}")


def _table(title: str, headings: tuple[str, ...], rows: list[Any]) -> None:
    if rows:
        say(f"\n{title}", "bold")
        print_table(headings, rows)

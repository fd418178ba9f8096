"""Commands that show how things stand."""

from typing import Annotated, Any

import typer

from lazarus_tasks.cli.app import After, Config, DataDir, Json, Limit, Url, app, connect
from lazarus_tasks.cli.output import (
    STYLES,
    outcome_of,
    print_json,
    print_next,
    print_table,
    say,
    status_of,
    when,
)
from lazarus_tasks.model.text import short

Filter = Annotated[str | None, typer.Option(help="List only those with this value.")]
_FEW_TARGETS, _FEW_ACTIONS = 30, 10
# The statuses' own names mislead: nobody need have acknowledged an ACK, and HEALING may be on hold.
_OPEN_AS = {
    "NEW": "with no remedy or page",
    "ACK": "waiting or observed",
    "HEALING": "with an approved remedy",
    "ESCALATED": "escalated",
}


@app.command()
def status(
    whole: Annotated[bool, typer.Option("--all", help="List every target and approval.")] = False,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Show health, targets, and what waits for a person. Exits 1 if a part is down."""
    remote = connect(url, data_dir)
    shown = remote.call("GET", "/api/status") | {"url": remote.url}
    shown |= {key: remote.state[key] for key in ("brokerUrl", "flowerUrl") if key in remote.state}
    if json:
        print_json(shown)
        return
    _print_health(shown)
    if "targets" in shown:
        waiting = shown["awaitingApproval"]
        _print_waiting(waiting if whole else waiting[:_FEW_ACTIONS])
        if shown.get("moreAwaitingApproval"):
            say(f"  More than {len(waiting)} wait. The console and /api/actions list them all.")
        elif not whole and len(waiting) > _FEW_ACTIONS:
            say(f"  {len(waiting) - _FEW_ACTIONS} more wait; `lazarus status --all` shows them.")
        _print_targets(shown["targets"], whole)
        _print_strays(shown)
    raise typer.Exit(shown["status"] == "unhealthy")


@app.command()
def console(url: Url = None, data_dir: DataDir = None) -> None:
    """Print a link that signs in to the console. Whoever has it is an operator."""
    from urllib.parse import quote

    remote = connect(url, data_dir)
    remote.call("GET", "/api/audit", limit=1)
    say(f"{remote.url}/#token={quote(remote.operator_token or '', safe='')}")


@app.command()
def incidents(
    status: Filter = None,
    component: Filter = None,
    target: Filter = None,
    limit: Limit = 20,
    after: After = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """List incidents, newest first."""
    filters: dict[str, Any] = {
        "status": status,
        "component": component,
        "target": target,
        "after": after,
    }
    page = connect(url, data_dir).call("GET", "/api/incidents", limit=limit, **filters)
    if json:
        return print_json(page)
    if not page["items"]:
        narrowed = any(filters.values())
        return say(
            "None matches." if narrowed else "No incidents yet. Try: lazarus send 'it broke'"
        )
    rows = (
        (
            item["id"],
            status_of(item),
            when(item["lastSeen"]),
            f"{item['count']:,}",
            f"{item['target'] or item['component']}: {short(item['message'])}",
        )
        for item in page["items"]
    )
    print_table(("Incident", "Status", "Last seen", "Count", "Error"), rows)
    return print_next(page)


@app.command()
def history(
    target: Filter = None,
    component: Filter = None,
    status: Filter = None,
    script: Annotated[
        str | None, typer.Option("--script", "-s", help="List only this script's runs.")
    ] = None,
    limit: Limit = 20,
    after: After = None,
    config: Config = None,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """List the server's attempts with their success rates, and this folder's script runs."""
    from lazarus_tasks.cli.remote import Remote, Unreachable
    from lazarus_tasks.repair import journal
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    filters: dict[str, Any] = {
        "status": status,
        "component": component,
        "target": target,
        "after": after,
    }
    narrowed = any(filters.values())
    runs = [] if narrowed else journal.recent(load(find_config(config)), limit, script)
    page: Any = {"items": [], "next": None, "successRates": {}}
    remote = None
    try:
        if not script:
            remote = Remote.find(url, data_dir, config)
            page = remote.call("GET", "/api/history", limit=limit, **filters)
    except Unreachable as error:
        # Script repair needs no server, so only one that was asked for or is known is missed.
        if url or narrowed or (remote and not runs):
            raise
        page["problem"] = str(error) if remote else None
    if json:
        return print_json(page | {"runs": runs})
    if page.get("problem"):
        say(page["problem"], "yellow")
    if page["items"]:
        _print_attempts(page)
    if runs:
        _print_runs(runs)
    return None if page["items"] or runs else say("Nothing has been tried yet.")


def _print_health(shown: Any) -> None:
    say(f"Lazarus at {shown['url']} is {shown['status']}.", f"bold {STYLES[shown['status']]}")
    for problem in filter(None, (*shown["problems"], shown["configProblem"])):
        say(f"  {problem}", "red")
    if waiting := shown.get("configWaiting"):
        say(f"  {waiting}", "yellow")
    for channel in shown.get("failingChannels", ()):
        began = f"Notices began to fail {when(channel['since'])}"
        say(f"  {began}, and {channel['waiting']:,} wait. {channel['error']}", "red")
    if pause := shown.get("paused"):
        say(
            f"  Healing was paused {when(pause['since'])} by {pause['by']}. {pause['reason']}",
            "yellow",
        )
    if shown["mode"] == "observe":
        say("  The mode is observe: it decides and records, but does not act.", "yellow")
    if "openIncidents" in shown:
        counts = [
            f"{'at least ' if n == shown.get('countsUpTo') else ''}{n:,} {_OPEN_AS[name]}"
            for name, n in shown["openIncidents"].items()
            if n
        ]
        errors = shown["stats"]["errorsIngested"]
        say(f"  Errors taken in: {errors or 0:,}. Open incidents: {', '.join(counts) or 'none'}.")
        if shown["openIncidents"].get("ESCALATED"):
            say("  `lazarus incidents --status ESCALATED` lists those that need you.", "yellow")


def _print_waiting(actions: list[Any]) -> None:
    if actions:
        say("\nWaiting for `lazarus approve ACTION` or `lazarus reject ACTION`:", "bold yellow")
    for action in actions:
        auto = (
            f", approves itself {when(action['autoApproveAt'])}" if action["autoApproveAt"] else ""
        )
        say(f"  {action['id']}  {action['type']} on {action['target']} ({action['safety']}{auto})")
        say(f"    {', then '.join(action['plan'])}")
        for line in (action["diff"] or "").splitlines()[:40]:
            say(f"      {line}", {"+": "green", "-": "red"}.get(line[:1]))


def _print_targets(targets: list[Any], whole: bool) -> None:
    if not targets:
        return say("\nNo target is declared, so nothing is healed. `lazarus init` shows how.")
    say()
    few = targets if whole or len(targets) <= _FEW_TARGETS else _most_urgent(targets)
    rows = (
        (
            target["name"],
            target["kind"],
            _reading(target["probe"]),
            f"{target['budget']['used']}/{target['budget']['max']}",
            "; ".join(_remarks(target)),
        )
        for target in few
    )
    print_table(("Target", "Kind", "Probe", "Budget used", "Remarks"), rows)
    if len(few) < len(targets):
        unwell = sum(map(_is_unwell, targets)) - sum(map(_is_unwell, few))
        left = f"{len(targets) - len(few):,} more, of which {unwell:,} need a look"
        say(f"{left}; `lazarus status --all` shows them.")
    return None


def _is_unwell(target: Any) -> bool:
    return bool(target["halt"]) or _reading(target["probe"]) not in ("ok", "not watched")


def _most_urgent(targets: list[Any]) -> list[Any]:
    return sorted(targets, key=lambda it: (not _is_unwell(it), not _remarks(it)))[:_FEW_TARGETS]


def _reading(probe: Any) -> str:
    if not probe:
        return "not watched"
    if probe.get("stale"):
        return f"stale, from {when(probe['at'])}"
    return {"gone": "ok", "present": "failed"}.get(probe["fault"], "cannot tell")


def _remarks(target: Any) -> list[str]:
    remarks = [f"HALTED ({target['halt']['reason']})"] if target["halt"] else []
    remarks += [f"hold by {hold['by']} ends {when(hold['until'])}" for hold in target["holds"]]
    remarks += [f"silence ends {when(each['until'])}" for each in target.get("silences", ())]
    remarks += [
        f"{a} breaker {state}" for a, state in target["breakers"].items() if state != "CLOSED"
    ]
    remarks += [f"GUARDED, as {doubt}" for doubt in target["demoted"]]
    if target["lease"]:
        orphaned = target["lease"]["phase"] == "orphaned"
        remarks.append("held by an interrupted heal" if orphaned else "being healed")
    remarks += [] if target["hasWorker"] else ["no worker"]
    return remarks + (["observe only"] if target["mode"] == "observe" else [])


def _print_strays(shown: Any) -> None:
    if names := shown["unmatchedComponents"]:
        more = f", and {len(names) - 20} more" if len(names) > 20 else ""
        say(f"\nComponents that match no target: {', '.join(names[:20])}{more}")
    if count := shown["deadLetters"]["count"]:
        say(f"\nDead letters, which could not be read as events: {count:,}", "yellow")
    for letter in shown["deadLetters"]["latest"]:
        say(f"  {when(letter['at'])}: {short(letter['error'], 200)}")
        say(f"    {short(letter['body'])}")


def _print_attempts(page: Any) -> None:
    rows = (
        (
            when(item["startedAt"]),
            item["target"],
            item["actionType"],
            "relapsed" if item["relapsed"] else outcome_of(item) or "running",
            f"{item['actionId']} {short((item['result'] or {}).get('message', ''), 200)}",
        )
        for item in page["items"]
    )
    print_table(("Started", "Target", "Action", "Outcome", "Action id and result"), rows)
    print_next(page)
    for action, row in sorted(page["successRates"].items()):
        verified = f"{row['successes']} of {row['attempts']} attempts"
        say(f"{action} in the last day: {verified} verified ({row['successRate']:.0%})")


def _print_runs(runs: list[Any]) -> None:
    rows = (
        (
            when(run["timestamp"]),
            run["script_path"],
            run.get("outcome") or ("ok" if run["success"] else "failed"),
            run["attempts_count"],
            run.get("pr_url") or short(run.get("error_summary") or ""),
        )
        for run in runs
    )
    print_table(("Run", "Script", "Result", "Tries", "Pull request or error"), rows)

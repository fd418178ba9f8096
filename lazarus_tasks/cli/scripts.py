"""`lazarus run`, `heal` and `diagnose`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lazarus_tasks.cli.app import Config, Verbose, app

if TYPE_CHECKING:
    from lazarus_tasks.repair.run.options import Options
    from lazarus_tasks.repair.run.report import Report
    from lazarus_tasks.repair.run.script import Script
    from lazarus_tasks.settings.schema import Settings

_RUN_HELP = """Runs SCRIPT, or the command after --, and repairs it if it fails.

It tries fixed recoveries, then a coding agent. A fix is tried in a sandbox. In a git repository, a
fix to the code becomes a branch and a pull request.

The script is run again, side effects included, only if it is declared or you pass --rerun or
--apply. `idempotent: false` and --no-rerun forbid that.

Exits 0 only if the job's work was done, and otherwise with the script's own code. Lazarus's own
codes are 2, for a missing file or a mistake in the configuration, and 3, for anything unexpected.
"""
_HEAL_HELP = """Verifying a repair runs the script again, side effects included.

Like `run --rerun`, but it also exits 0 for a verified fix that has not done the job's work, such as
one that waits in a pull request.
"""
Name = Annotated[
    str,
    typer.Argument(
        metavar="SCRIPT", help="A path, a name under `scripts`, or after -- any program."
    ),
]
Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="ARGS", help="For the script; put -- before them.")
]


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, show_default=False)


Rerun = Annotated[
    bool | None,
    _flag("--rerun/--no-rerun", help="It is safe to run twice; or, prove a fix by `verify` alone."),
]
Json = Annotated[
    bool, _flag("--json", help="Print the result as JSON; the script's output goes to stderr.")
]


@app.command("heal", help=_HEAL_HELP, short_help="Get a verified fix for a script that fails.")
@app.command(help=_RUN_HELP, short_help="Run a script, and repair it if it fails.")
def run(
    context: typer.Context,
    name: Name,
    args: Arguments = None,
    max_attempts: Annotated[
        int | None,
        typer.Option("--max-attempts", "-n", min=1, max=10, help="Tries of the coding agent."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", "-t", min=1, help="Seconds for the whole repair.")
    ] = None,
    rerun: Rerun = None,
    apply: Annotated[bool, _flag("--apply", help="Put a fix in place, and run it again.")] = False,
    no_pr: Annotated[bool, _flag("--no-pr", help="Keep the fix's branch local.")] = False,
    dry_run: Annotated[
        bool, _flag("--dry-run", help="Run it in a sandbox, and only say what would be tried.")
    ] = False,
    route: Annotated[bool, _flag("--route", help="SCRIPT is a task type under `routes`.")] = False,
    as_json: Json = False,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append the result to FILE, as Markdown.")
    ] = None,
    verbose: Verbose = False,
    config: Config = None,
) -> None:
    from lazarus_tasks.cli.terminal import Terminal
    from lazarus_tasks.repair import reporting, runner

    with Terminal(keep_stdout=as_json) as terminal:
        settings = _settings(config, name)
        script = _routed(settings, name, args or []) if route else _found(settings, name, args)
        options = terminal.options(
            max_attempts=max_attempts,
            total_seconds=timeout,
            rerun=rerun,
            heal=context.info_name == "heal",
            dry_run=dry_run,
            apply=apply,
            publish=not no_pr,
            route=name if route else None,
        )
        if dry_run:
            raise typer.Exit(_explain(settings, script, options, as_json, ask_agent=False))
        report = runner.run(settings, script, options)
        if not runner.inside_a_repair():
            _conclude(report, verbose, as_json)
            reporting.to_log(settings, report)
            reporting.to_server(settings, report, options)
        if summary:
            from lazarus_tasks.repair.summary import append_to

            append_to(summary, report)
        if as_json:
            print(json.dumps(report.record), flush=True)
        raise typer.Exit(report.exit_status)


@app.command(short_help="Run a script in a sandbox, and explain its failure.")
def diagnose(
    name: Name,
    args: Arguments = None,
    rerun: Rerun = None,
    as_json: Json = False,
    verbose: Verbose = False,
    config: Config = None,
) -> None:
    """This runs the script once, in a sandbox, where it can change no file of yours.

    It has the network only if it is declared, and not `idempotent: false`, or with --rerun.

    Says what is wrong and what `lazarus run` would try, and asks the coding agent, which may only
    read. Exits 0 if the script passes, and 1 if not.
    """
    from lazarus_tasks.cli.terminal import Terminal

    with Terminal(quiet=not verbose, keep_stdout=as_json) as terminal:
        settings = _settings(config, name)
        script = _found(settings, name, args)
        options = terminal.options(rerun=rerun)
        raise typer.Exit(_explain(settings, script, options, as_json, ask_agent=True))


def _settings(config: Path | None, name: str) -> "Settings":
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    # Cron starts in the home folder, far from the script's own configuration.
    return load(find_config(config, or_in=Path(name).expanduser().absolute().parents))


def _found(settings: "Settings", name: str, args: list[str] | None) -> "Script":
    from lazarus_tasks.repair.run.script import find, find_command

    # Only after `--`, so that a mistyped name never starts some program of that name.
    words = ["--", name, *(args or [])]
    is_command = sys.argv[-len(words) :] == words
    return (find_command if is_command else find)(settings, name, args or [])


def _routed(settings: "Settings", task: str, args: list[str]) -> "Script":
    from lazarus_tasks.repair.run.script import declared
    from lazarus_tasks.repair.runner import record_no_route
    from lazarus_tasks.settings.scripts import DEFAULT_ROUTE

    handler = settings.routes.get(task) or settings.routes.get(DEFAULT_ROUTE)
    if entry := settings.script_named(handler or ""):
        return declared(settings, entry, args)
    _print_error(record_no_route(settings, task))
    raise typer.Exit(1)


def _conclude(report: "Report", verbose: bool, as_json: bool) -> None:
    if report.failure is None:
        if verbose:
            report.note(f"{report.script.name} passed in {report.first.done.seconds:.2f}s")
        return
    if verbose and report.applied:
        from lazarus_tasks.repair.changes import diff

        report.note(f"the patch:\n{diff(report.applied)}")
    if verbose:
        report.note(f"this run is {report.id} in `lazarus history`")
    how = "not recovered"
    if report.ran_well or report.outcome in ("fixed", "proposed"):
        how = f"{report.outcome} by {report.strategy}"
    report.note(f"{how}: {report.message}")
    if not (report.success or as_json) and (report.route or report.script.entry.fallbacks):
        _print_error(report.record)


def _print_error(entry: dict[str, Any]) -> None:
    """The end of a fallback chain: one line of JSON for the program that called."""
    keys = ("id", "component", "category", "error_summary", "message", "attempts")
    print(json.dumps({"success": False, "error": {key: entry[key] for key in keys}}), flush=True)


def _explain(
    settings: "Settings", script: "Script", options: "Options", as_json: bool, *, ask_agent: bool
) -> int:
    from lazarus_tasks.cli.output import say
    from lazarus_tasks.recognition.redaction import redact
    from lazarus_tasks.repair import diagnosis

    session = diagnosis.examine(settings, script, options)
    found: dict[str, Any] = {"script": script.name, "success": session is None}
    lines = [f"{script.name} passes; there is nothing to repair."]
    if session:
        failure, patterns = session.failure, session.report.patterns
        denied = "" if failure.is_certain else failure.run.denied
        plan = [] if denied else redact(list(diagnosis.plan(session)), patterns)
        opinion = diagnosis.opinion(session) if ask_agent and not denied else None
        found |= {"error_summary": failure.summary, "category": failure.category.value}
        found |= {"inconclusive": denied or None, "plan": plan, "opinion": opinion}
        lines = [redact(f"{script.name} {failure.run.problem}", patterns)]
        lines.append(f"Error:    {failure.summary}")
        if denied:
            lines.append(f"The script may be sound: {denied}.")
        else:
            lines.append(f"Category: {failure.category.value}")
            lines.append("`lazarus run` would try, until one works:")
        lines += [f"  {number}. {step}" for number, step in enumerate(plan, 1)]
        lines += [f"The coding agent says:\n{opinion}"] if opinion else []
    if as_json:
        print(json.dumps(found), flush=True)
    else:
        say("\n".join(lines))
    return 1 if session else 0

"""`lazarus run`, `heal` and `diagnose`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lazarus_tasks.cli.app import Config, Verbose, app

if TYPE_CHECKING:
    from lazarus_tasks.repair.run.options import Options
    from lazarus_tasks.repair.run.report import Report
    from lazarus_tasks.repair.run.script import Script
    from lazarus_tasks.settings.schema import Settings

_RUN_HELP = """Verifying a repair runs the script again, side effects included.

Runs SCRIPT, and if it fails, tries fixed recoveries, then a coding agent. In a git repository, a
fix to the code becomes a branch and a pull request. If the script must not run twice, pass
--no-rerun, or set `idempotent: false`.

Exits 0 if it passed or was healed, 1 if not, 2 for a missing file or a mistake in the
configuration, and 3 for anything unexpected.
"""
Name = Annotated[str, typer.Argument(metavar="SCRIPT", help="A path, or a name under `scripts`.")]
Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="ARGS", help="For the script; put -- before them.")
]


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, show_default=False)


@app.command("heal", help=_RUN_HELP, short_help="The same as `run`.")
@app.command(help=_RUN_HELP, short_help="Run a script, and repair it if it fails.")
def run(
    name: Name,
    args: Arguments = None,
    max_attempts: Annotated[
        int | None,
        typer.Option("--max-attempts", "-n", min=1, max=10, help="Tries of the coding agent."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", "-t", min=1, help="Seconds for the whole repair.")
    ] = None,
    no_rerun: Annotated[bool, _flag("--no-rerun", help="Prove by `verify` alone.")] = False,
    apply: Annotated[bool, _flag("--apply", help="Put a fix in place, with a backup.")] = False,
    no_pr: Annotated[bool, _flag("--no-pr", help="Keep the fix's branch local.")] = False,
    dry_run: Annotated[
        bool, _flag("--dry-run", help="Run it in a scratch copy, and only say what would be tried.")
    ] = False,
    route: Annotated[bool, _flag("--route", help="SCRIPT is a task type under `routes`.")] = False,
    verbose: Verbose = False,
    config: Config = None,
) -> None:
    from lazarus_tasks.cli.terminal import Terminal
    from lazarus_tasks.repair import reporting, runner

    with Terminal() as terminal:
        settings = _settings(config, name)
        script = _routed(settings, name, args or []) if route else _found(settings, name, args)
        options = terminal.options(
            max_attempts=max_attempts,
            total_seconds=timeout,
            rerun=not no_rerun,
            apply=apply,
            publish=not no_pr,
            route=name if route else None,
        )
        if dry_run:
            raise typer.Exit(_explain(settings, script, options, ask_agent=False))
        report = runner.run(settings, script, options)
        if not runner.inside_a_repair():
            _conclude(report, verbose)
            reporting.to_log(settings, report)
            reporting.to_server(settings, report, options)
        raise typer.Exit(0 if report.success else 1)


@app.command(short_help="Run a script in a scratch copy, and explain its failure.")
def diagnose(
    name: Name, args: Arguments = None, verbose: Verbose = False, config: Config = None
) -> None:
    """This runs the script once, in a scratch copy; its effects outside the project are real.

    Says what is wrong and what `lazarus run` would try, and asks the coding agent, which may only
    read. Exits 0 if the script passes, and 1 if not.
    """
    from lazarus_tasks.cli.terminal import Terminal

    with Terminal(quiet=not verbose) as terminal:
        settings = _settings(config, name)
        script = _found(settings, name, args)
        raise typer.Exit(_explain(settings, script, terminal.options(), ask_agent=True))


def _settings(config: Path | None, name: str) -> "Settings":
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    # Cron starts in the home folder, far from the script's own configuration.
    return load(find_config(config, or_in=Path(name).expanduser().absolute().parents))


def _found(settings: "Settings", name: str, args: list[str] | None) -> "Script":
    from lazarus_tasks.repair.run.script import find

    return find(settings, name, args or [])


def _routed(settings: "Settings", task: str, args: list[str]) -> "Script":
    from lazarus_tasks.repair.run.script import declared
    from lazarus_tasks.repair.runner import record_no_route
    from lazarus_tasks.settings.scripts import DEFAULT_ROUTE

    handler = settings.routes.get(task) or settings.routes.get(DEFAULT_ROUTE)
    if entry := settings.script_named(handler or ""):
        return declared(settings, entry, args)
    _print_error(record_no_route(settings, task))
    raise typer.Exit(1)


def _conclude(report: "Report", verbose: bool) -> None:
    if report.failure is None:
        if verbose:
            report.note(f"{report.script.name} passed in {report.first.done.seconds:.2f}s")
        return
    if verbose and report.applied:
        from lazarus_tasks.repair.changes import diff

        report.note(f"the patch:\n{diff(report.applied)}")
    if verbose:
        report.note(f"this run is {report.id} in `lazarus history`")
    how = f"{report.outcome} by {report.strategy}" if report.success else "not recovered"
    report.note(f"{how}: {report.message}")
    if not report.success and (report.route or report.script.entry.fallbacks):
        _print_error(report.record)


def _print_error(entry: dict[str, Any]) -> None:
    """The end of a fallback chain: one line of JSON for the program that called."""
    keys = ("id", "component", "category", "error_summary", "message", "attempts")
    print(json.dumps({"success": False, "error": {key: entry[key] for key in keys}}), flush=True)


def _explain(settings: "Settings", script: "Script", options: "Options", ask_agent: bool) -> int:
    from lazarus_tasks.cli.output import say
    from lazarus_tasks.recognition.redaction import redact
    from lazarus_tasks.repair import diagnosis

    session = diagnosis.examine(settings, script, options)
    if session is None:
        say(f"{script.name} passes; there is nothing to repair.")
        return 0
    failure = session.failure
    lines = [
        f"{script.name} {failure.run.problem}",
        f"Error:    {failure.summary}",
        f"Category: {failure.category.value}",
        "`lazarus run` would try, until one works:",
        *(f"  {number}. {step}" for number, step in enumerate(diagnosis.plan(session), 1)),
    ]
    say(redact("\n".join(lines), settings.security.patterns))
    if ask_agent and (opinion := diagnosis.opinion(session)):
        say(f"The coding agent says:\n{opinion}")
    return 1

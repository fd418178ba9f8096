"""`lazarus tail`."""

from typing import Annotated

import typer

from lazarus_tasks.cli.app import Config, DataDir, Url, app


@app.command()
def tail(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Log files, or - for standard input.")
    ],
    component: Annotated[
        str | None, typer.Option(help="Default: what the record names, else the file's stem.")
    ] = None,
    environment: Annotated[str | None, typer.Option(help="Default: what the record names.")] = None,
    instance: Annotated[str | None, typer.Option(help="Default: what the record names.")] = None,
    min_severity: Annotated[
        str, typer.Option(metavar="LEVEL", help="DEBUG, INFO, WARN, ERROR or CRITICAL.")
    ] = "ERROR",
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Read a file never seen before from its start.")
    ] = False,
    once: Annotated[
        bool, typer.Option("--once", help="Send what has not been sent yet, then exit.")
    ] = False,
    url: Url = None,
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Follow log files and report their errors."""
    from lazarus_tasks.cli.following.loop import follow
    from lazarus_tasks.cli.following.outbox import Outbox
    from lazarus_tasks.cli.following.selection import Selection
    from lazarus_tasks.cli.following.sources import open_sources, state_folder
    from lazarus_tasks.cli.remote import Remote
    from lazarus_tasks.model.enums import Severity
    from lazarus_tasks.settings.home import Home, find_config
    from lazarus_tasks.settings.load import load
    from lazarus_tasks.sources.events import MAX_NAME

    try:
        least = Severity.read(min_severity)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--min-severity") from None
    given = {"component": component, "environment": environment, "instance": instance}
    names = {key: name for key, name in given.items() if name}
    for key, name in names.items():
        if len(name) > MAX_NAME:
            raise typer.BadParameter(f"use at most {MAX_NAME} characters", param_hint=f"--{key}")
    found = find_config(config)
    selection = Selection(load(found), least, names)
    folder = state_folder(Home.find(data_dir, found), url)
    outbox = Outbox(folder / "spool", lambda: Remote.find(url, data_dir, config))
    sources = open_sources(files, folder, from_start=from_start, once=once)
    raise typer.Exit(0 if follow(sources, selection, outbox) else 1)

"""`lazarus tail`."""

import logging
from typing import Annotated, Any

import typer

from lazarus_tasks.cli.app import Config, DataDir, Url, app
from lazarus_tasks.cli.output import complain, say


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (complain if record.levelno >= logging.WARNING else say)(record.getMessage())


@app.command()
def tail(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Log files, or - for standard input.")
    ],
    component: Annotated[
        str | None,
        typer.Option(help="The component. Default: the record's own, else the file's stem."),
    ] = None,
    environment: Annotated[
        str | None, typer.Option(help="The environment. Default: the record's own.")
    ] = None,
    instance: Annotated[
        str | None, typer.Option(help="The instance. Default: the record's own.")
    ] = None,
    min_severity: Annotated[
        str,
        typer.Option(metavar="LEVEL", help="The lowest severity to send, from DEBUG to CRITICAL."),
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
    from lazarus_tasks.cli.remote import Remote, Unreachable, object_in
    from lazarus_tasks.model.enums import Severity
    from lazarus_tasks.settings.home import Home, find_config
    from lazarus_tasks.settings.load import load
    from lazarus_tasks.sources.events import MAX_NAME
    from lazarus_tasks.sources.tail.loop import follow
    from lazarus_tasks.sources.tail.outbox import Outbox, Undelivered
    from lazarus_tasks.sources.tail.selection import Selection
    from lazarus_tasks.sources.tail.sources import open_sources, state_folder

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

    def post(events: list[dict[str, Any]]) -> tuple[int, dict[str, Any]]:
        try:
            # Found each time: `lazarus up` may start later, or come back on another port.
            answer = Remote.find(url, data_dir, config).request("POST", "/ingest", events)
        except Unreachable as error:
            raise Undelivered(str(error)) from None
        return answer.status_code, object_in(answer) or {}

    log = logging.getLogger("lazarus_tasks.sources.tail")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_Terminal()], False
    outbox = Outbox(folder / "spool", post)
    sources = open_sources(files, folder, from_start=from_start, once=once)
    delivered = follow(sources, selection, outbox)
    say(f"{outbox.sent} sent, {outbox.rejected} rejected, {selection.unreadable} unreadable.")
    if outbox.waiting:
        complain(f"Events wait in {outbox.spool.folder}. The next `lazarus tail` sends them.")
    raise typer.Exit(0 if delivered else 1)

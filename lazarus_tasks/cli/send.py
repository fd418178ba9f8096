"""`lazarus send`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from lazarus_tasks.cli.app import DataDir, Json, Url, app, connect
from lazarus_tasks.cli.output import complain, print_json, say

_AT_A_TIME = 500


@app.command()
def send(
    message: Annotated[
        str | None, typer.Argument(help="What went wrong, an event as JSON, or - to read events.")
    ] = None,
    component: Annotated[
        str | None, typer.Option(help="Who reports. This selects the target.")
    ] = None,
    error_type: Annotated[
        str | None, typer.Option("--type", help="The error type. Default: inferred from the text.")
    ] = None,
    severity: Annotated[str | None, typer.Option(help="The severity. Default: ERROR.")] = None,
    instance: Annotated[str | None, typer.Option(help="The instance that reports.")] = None,
    environment: Annotated[
        str | None, typer.Option(help="The environment, such as production.")
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Add to the event's context.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", "-f", exists=True, dir_okay=False, help="Send the events in this file or log."
        ),
    ] = None,
    heartbeat: Annotated[
        bool, typer.Option("--heartbeat", help="Send a heartbeat instead.")
    ] = False,
    url: Url = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Report an error. The options fill in what an event leaves out."""
    if any("=" not in pair for pair in context or ()):
        raise typer.BadParameter("write it as KEY=VALUE", param_hint="--context")
    if [message is not None, file is not None, heartbeat].count(True) != 1:
        raise typer.BadParameter("give one of: a message, --file, and --heartbeat")
    given = {"component": component, "type": error_type, "severity": severity, "instance": instance}
    given |= {"environment": environment}
    defaults: dict[str, Any] = {key: value for key, value in given.items() if value}
    defaults |= {"context": dict(pair.split("=", 1) for pair in context)} if context else {}
    remote = connect(url, data_dir)
    if heartbeat:
        answer = remote.call("POST", "/signals", defaults | {"type": "HEARTBEAT"})
        return print_json(answer) if json else None
    events, rejected = _read(message, file)
    total: dict[str, Any] = {"accepted": 0, "ids": [], "rejected": rejected}
    for start in range(0, len(events), _AT_A_TIME):
        some = [
            defaults | e if isinstance(e, dict) else e for e in events[start : start + _AT_A_TIME]
        ]
        answer = remote.call("POST", "/ingest", some, tolerate="rejected")
        total["accepted"] += answer["accepted"]
        total["ids"] += answer["ids"]
        rejected += [bad | {"index": start + bad["index"]} for bad in answer["rejected"]]
    if json:
        print_json(total)
    else:
        for bad in rejected:
            where = f"Line {bad['line']}" if "line" in bad else f"Event {bad['index'] + 1}"
            complain(f"{where} was not accepted: {bad['error']}")
        if total["accepted"] or not rejected:
            say(f"Accepted {total['accepted']:,}. `lazarus incidents` shows what came of it.")
    raise typer.Exit(bool(rejected))


def _read(message: str | None, file: Path | None) -> tuple[list[Any], list[dict[str, Any]]]:
    from contextlib import suppress

    from lazarus_tasks.model.base import utcnow
    from lazarus_tasks.recognition.redaction import redact
    from lazarus_tasks.sources.events import BadEvent, parse_json, storable
    from lazarus_tasks.sources.logs import Unreadable, read_stream

    if message is not None and message != "-":
        with suppress(BadEvent):
            value = parse_json(message)
            events = value if isinstance(value, list) else [value]
            if events and all(isinstance(event, dict) for event in events):
                return storable(events), []
        return [{"message": storable(message)}], []
    with file.open("rb") if file else sys.stdin.buffer as stream:
        found = list(read_stream(stream, utcnow().astimezone()))
    unreadable = [
        {"line": f.line, "error": redact(f.reason)} for f in found if isinstance(f, Unreadable)
    ]
    return [each for each in found if not isinstance(each, Unreadable)], unreadable

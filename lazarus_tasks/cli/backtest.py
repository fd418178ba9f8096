"""`lazarus explain` and `lazarus replay`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from lazarus_tasks.cli.app import Config, Json, app
from lazarus_tasks.cli.output import complain, console, plain
from lazarus_tasks.model.text import short

if TYPE_CHECKING:
    from lazarus_tasks.settings.schema import Settings

File = Annotated[
    str, typer.Argument(metavar="FILE", help="A file of events or a log, or - for standard input.")
]
Component = Annotated[
    str | None,
    typer.Option(
        help="The component of records with none. Default: the target named like the file."
    ),
]
_NAMED_AT_MOST = 20


@app.command()
def explain(
    file: File, component: Component = None, config: Config = None, json: Json = False
) -> None:
    """Say what Lazarus makes of each event, and why. It needs no server and touches nothing."""
    import orjson

    from lazarus_tasks.model.base import utcnow
    from lazarus_tasks.operate.backtest.explanation import Explainer
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    settings, now = load(find_config(config)), utcnow()
    explainer, write = Explainer(settings), sys.stdout.buffer.write

    def show(raw: Any) -> None:
        found = explainer.explain(raw, now)
        write(orjson.dumps(found) + b"\n" if json else plain(_in_words(found)).encode())
        if file == "-":
            sys.stdout.buffer.flush()

    _read(file, component, settings, show, progress=not sys.stdout.isatty())


@app.command()
def replay(
    file: File,
    against: Annotated[
        Path | None, typer.Option(help="Another configuration: show what would change with it.")
    ] = None,
    component: Component = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Backtest a configuration on past events, by their own clock. It touches nothing."""
    import orjson

    from lazarus_tasks.cli import review_text
    from lazarus_tasks.model.base import utcnow
    from lazarus_tasks.operate.backtest.simulation import ASSUMPTIONS, Simulation
    from lazarus_tasks.settings.home import find_config
    from lazarus_tasks.settings.load import load

    configurations = [load(find_config(config)), *([load(against)] if against else [])]
    simulations, now = [Simulation(settings) for settings in configurations], utcnow()

    def feed(raw: Any) -> None:
        for simulation in simulations:
            simulation.feed(raw, now)

    unreadable = _read(file, component, configurations[0], feed, progress=True)
    found, *others = (
        simulation.finish().as_json() | {"config": settings.file and settings.file.name}
        for simulation, settings in zip(simulations, configurations, strict=True)
    )
    found |= {"unreadable": unreadable, "assumptions": ASSUMPTIONS}
    for other in others:
        found |= {"against": other, "changes": review_text.changes(found, other)}
    text = orjson.dumps(found).decode() if json else plain(review_text.markdown(file, found))
    sys.stdout.buffer.write(text.encode() + b"\n")


def _read(
    file: str,
    component: str | None,
    settings: "Settings",
    use: Callable[[Any], None],
    progress: bool,
) -> int:
    """Hand each record to `use`. Returns how many could not be used, and names them."""
    from lazarus_tasks.recognition.redaction import redact
    from lazarus_tasks.sources.events import BadEvent
    from lazarus_tasks.sources.logs import Unreadable

    named = Path(file).name.partition(".")[0]
    component = component or (named if named in settings.targets else None)
    good = bad = 0
    for number, record in enumerate(_records(file, progress), 1):
        try:
            if not isinstance(record, Unreadable):
                use({"component": component, **record} if component else record)
                good += 1
                continue
            problem = f"line {record.line}: {record.reason}"
        except BadEvent as error:
            problem = f"record {number}: {error}"
        if (bad := bad + 1) <= _NAMED_AT_MOST:
            complain(redact(f"{file}: {problem}", settings.security.patterns))
    if bad:
        complain(f"{bad:,} of {good + bad:,} records could not be read.")
    if bad and not good:
        raise typer.Exit(1)
    return bad


def _records(file: str, progress: bool) -> Iterator[Any]:
    from lazarus_tasks.model.base import LazarusError, utcnow
    from lazarus_tasks.sources.logs import read_stream

    with ExitStack() as stack:
        try:
            stream: BinaryIO = (
                sys.stdin.buffer if file == "-" else stack.enter_context(Path(file).open("rb"))
            )
        except OSError as error:
            raise LazarusError(
                f"{file} cannot be read: {error.strerror}. Check the path."
            ) from None
        if progress and sys.stderr.isatty() and file != "-" and (size := Path(file).stat().st_size):
            from rich.progress import Progress

            bar = Progress(console=console(stderr=True), transient=True, redirect_stdout=False)
            stream = stack.enter_context(bar).wrap_file(stream, size, description="Reading")
        yield from read_stream(stream, utcnow().astimezone())


def _in_words(found: Any) -> str:
    lines = [f"{found['severity']} {found['component']}: {short(found['message'], 200)}"]
    by = f"{found['signature']} ({found['confidence']}): {short(found['evidence'] or '', 80)}"
    lines.append(f"  type    {found['type']}{f', by {by}' if found['signature'] else ''}")
    lines.append(f"  group   {found['fingerprint']}  {short(found['template'], 100)}")
    on = f" on {found['target']}" if found["target"] else ""
    action = f"{found['action']}{on} ({found['safety']})" if found["action"] else "none"
    lines.append(f"  action  {': '.join(filter(None, (action, ', then '.join(found['plan']))))}")
    lines += [f"  why     {reason}" for reason in found["reasons"]]
    return "\n".join(lines) + "\n\n"

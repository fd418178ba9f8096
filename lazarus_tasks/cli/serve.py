"""Commands that run Lazarus or its parts."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lazarus_tasks.cli.app import Config, DataDir, app
from lazarus_tasks.cli.output import say, say_hanging

if TYPE_CHECKING:
    from lazarus_tasks.tasks.node import Node

Port = Annotated[
    int | None,
    typer.Option(min=0, max=65_535, help="The port. Default: server.port. 0 picks a free one."),
]


def _node(config: Path | None, data_dir: Path | None, host: str | None = None) -> "Node":
    from lazarus_tasks.tasks.node import Node

    node = Node.find(config, data_dir, host)
    # A process that stays must collect its garbage, but not several times within one batch.
    gc.freeze()
    gc.set_threshold(20_000)
    return node


@app.command()
def up(
    config: Config = None,
    data_dir: DataDir = None,
    port: Port = None,
    flower: Annotated[bool, typer.Option(help="Run Flower too.")] = True,
) -> None:
    """Run everything in the foreground, with its own Redis and MongoDB unless others are set."""
    from lazarus_tasks.launch.up import up as run
    from lazarus_tasks.settings.addresses import without_login

    node = _node(config, data_dir)

    def on_ready(state: dict[str, Any]) -> None:
        settings, own = node.live.get(), f":{state.get('redisPassword')}@" in state["brokerUrl"]
        # Only the secrets that it made itself, and only to a terminal: anything else is a log.
        seen = sys.stdout.isatty()
        made_token = not os.environ.get("LAZARUS_OPERATOR_TOKEN")
        sign_in = f"#token={state['operatorToken']}" if seen and made_token else ""
        count = len(settings.targets)
        more = " and discovery" if settings.discover else ""
        targets = f"{count} target{'' if count == 1 else 's'}{more} in {settings.file}"
        say(
            f"Lazarus is ready, with {targets if settings.file else 'no lazarus.yaml'}.",
            "bold green",
        )
        say(f"  Console   {state['url']}/{sign_in}")
        if "flowerUrl" in state:
            say(f"  Flower    {state['flowerUrl'] if seen else without_login(state['flowerUrl'])}")
        say(f"  Report    {state['url']}/ingest, or send_task to the broker")
        broker = state["brokerUrl"] if seen and own else without_login(state["brokerUrl"])
        say(f"  Broker    {broker}")
        say(f"  Data      {node.home.path}")
        if not seen:
            say("  Secrets   are not logged: see `lazarus console` and `lazarus status --json`")
        if held := node.live.problem or node.live.waiting:
            say(held, "yellow")
        if not count:
            say("Errors are grouped and listed, but nothing is healed until you declare a target.")

    run(node, port, flower, on_ready)


@app.command()
def serve(
    config: Config = None,
    data_dir: DataDir = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.")] = None,
    port: Port = None,
    processes: Annotated[
        int, typer.Option(min=1, help="How many processes share the port. Each can use one core.")
    ] = 1,
) -> None:
    """Run the HTTP server alone."""
    from lazarus_tasks.launch import access, parts

    node = _node(config, data_dir)
    server = node.live.get().server
    access.operator_token(node)
    listener = access.listen(host or server.host, server.port if port is None else port)
    parts.check_apart(node, listener)
    access.leave_address(node, listener)
    say("Lazarus listens on {}:{}".format(*listener.getsockname()))
    parts.run_servers(node, listener, processes)


@app.command()
def worker(
    roles: Annotated[
        list[str] | None,
        typer.Argument(help="intake, pipeline, heal, notify, or a kind of target such as service."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(envvar="LAZARUS_HOST", help="Probe and heal the targets with this `host`."),
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="How many heals to run at once.")
    ] = None,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Run a worker: for all roles by default, and with --host for that host's targets."""
    from lazarus_tasks.launch import parts
    from lazarus_tasks.tasks.queues import DEFAULT_ROLES

    chosen = roles or (["heal"] if host else DEFAULT_ROLES)
    parts.run_workers(_node(config, data_dir, host), chosen, concurrency)


@app.command()
def scheduler(config: Config = None, data_dir: DataDir = None) -> None:
    """Start work that is due, and watch the targets that have no host."""
    from lazarus_tasks.launch import parts

    node = _node(config, data_dir)
    parts.check_format(node)
    parts.schedule(node)


@app.command(name="flower")
def run_flower(
    config: Config = None,
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 5555,
) -> None:
    """Run Flower, read-only, for the user `lazarus` with LAZARUS_FLOWER_PASSWORD."""
    from lazarus_tasks.launch import parts
    from lazarus_tasks.model.base import LazarusError

    if not (password := os.environ.get("LAZARUS_FLOWER_PASSWORD")):
        raise LazarusError("Set LAZARUS_FLOWER_PASSWORD: Flower is never run without one.")
    parts.flower(_node(config, data_dir), host, port, f"lazarus:{password}")


@app.command()
def demo() -> None:
    """Break real services and watch them being healed. Exits 0 only if they were."""
    from datetime import UTC, datetime

    from lazarus_tasks.launch.demo.scenes import SCENES
    from lazarus_tasks.launch.demo.stage import set_up

    styles = {"fault": "red", "failed": "bold red", "passed": "bold green", "resolved": "green"}
    failures = 0
    with set_up(say) as stage:
        for number, scene in enumerate(SCENES, 1):
            began = datetime.now(UTC)
            for line in scene(stage):
                failures += line.kind == "failed"
                if line.kind == "scene":
                    say(f"\n{number}. {line.text}", "bold")
                    continue
                seconds = ((line.at or datetime.now(UTC)) - began).total_seconds()
                style = styles.get(line.kind, "yellow" if line.kind == "escalated" else None)
                say_hanging(f"{seconds:7.2f}s  {line.kind:10}", line.text, style)
    if failures:
        say(f"\nChecks that failed: {failures}.", "bold red")
        raise typer.Exit(1)
    say(
        "\nEvery check passed. To protect your own service, start with `lazarus init`.",
        "bold green",
    )


@app.command(hidden=True)
def alive(config: Config = None, data_dir: DataDir = None) -> None:
    """Exit 0 if a worker or scheduler on this machine has reported in: a container's check."""
    import socket

    store = _node(config, data_dir).services.store
    members = [] if store.redis_problem() else store.presence.members()
    raise typer.Exit(not any(m["name"].endswith(f"@{socket.gethostname()}") for m in members))

"""`lazarus host`."""

import gc
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from lazarus_tasks.cli.app import Config, DataDir, app

Ca = Annotated[
    Path | None,
    typer.Option(envvar="LAZARUS_CA", help="Trust this CA certificate, and not the system's."),
]
AllowHttp = Annotated[
    bool,
    typer.Option(
        "--allow-http",
        envvar="LAZARUS_ALLOW_HTTP",
        help="Allow an http:// address that is not loopback, as inside a VPN.",
    ),
]


@app.command()
def host(
    name: Annotated[str, typer.Argument(help="This host's name under `hosts` on the server.")],
    url: Annotated[str, typer.Option(envvar="LAZARUS_URL", help="The server, as https://NAME.")],
    ca: Ca = None,
    allow_http: AllowHttp = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Probe and heal this host's targets over HTTPS, with only LAZARUS_HOST_TOKEN."""
    # httpx would load its own command line, with rich and Pygments, for the first HTTP probe.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from lazarus_tasks.host.link import Link
    from lazarus_tasks.host.run import run
    from lazarus_tasks.model.base import LazarusError
    from lazarus_tasks.settings.home import Home, find_config

    if not re.fullmatch(r"\w[\w.\-]*", name):
        raise typer.BadParameter("use letters, digits, dots and dashes", param_hint="NAME")
    link = Link(name, url, ca, allow_http)
    if (path := find_config(config)) is None:
        raise LazarusError(
            "A host runs only commands from its own configuration, and there is no lazarus.yaml "
            f"here. Pass --config with a file that declares targets with `host: {name}`."
        )
    gc.freeze()
    gc.set_threshold(700)
    run(link, path, Home.find(data_dir, path))

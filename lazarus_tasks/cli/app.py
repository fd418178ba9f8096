"""The Typer app and the options that commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lazarus_tasks.cli.groups import GroupedCommands

if TYPE_CHECKING:
    from lazarus_tasks.cli.remote import Remote

app = typer.Typer(
    cls=GroupedCommands,
    help="Lazarus heals what you allow it to, proves that it worked, and fetches you if not.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _for_the_whole_process(data_dir: Path | None) -> Path | None:
    """Script repair finds the data directory through the environment."""
    if data_dir:
        os.environ["LAZARUS_DATA_DIR"] = str(data_dir.absolute())
    return data_dir


Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The configuration. Default: lazarus.yaml here or above."),
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="LAZARUS_DATA_DIR",
        callback=_for_the_whole_process,
        help="The data directory. Default: .lazarus/ beside the configuration.",
    ),
]
Url = Annotated[
    str | None,
    typer.Option(envvar="LAZARUS_URL", help="The server. Default: found in the data directory."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="The most to list.")]
After = Annotated[str | None, typer.Option(help="Continue after this id.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show more detail.")]


def connect(url: str | None, data_dir: Path | None, config: Path | None = None) -> "Remote":
    from lazarus_tasks.cli.remote import Remote

    return Remote.find(url, data_dir, config)

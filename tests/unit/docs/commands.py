"""Writes docs/commands.md from the command line's own definitions."""

from importlib import import_module

import typer

from lazarus_tasks.cli import COMMAND_MODULES, app
from tests.support import ROOT

PAGE = ROOT / "docs" / "commands.md"
SHARED = ("--config", "--data-dir", "--url", "--json")
HEAD = """# Commands

`lazarus COMMAND --help` explains each option. A mistake in the command or the configuration
exits 2, and any other refusal 1. The last column lists which of these a command takes:

| Option | Meaning |
|---|---|
| `--config`, `-c` | Default: `LAZARUS_CONFIG`, else `lazarus.yaml` here or above. |
| `--data-dir` | Default: `LAZARUS_DATA_DIR`, else `.lazarus/` beside the configuration. |
| `--url` | The server. Default: `LAZARUS_URL`, else the one in the data directory. |
| `--json` | Print JSON. |

| Command | Does | Its own options | Also |
|---|---|---|---|
"""


def commands():
    for name in COMMAND_MODULES:
        import_module(f"lazarus_tasks.cli.{name}")
    return typer.main.get_command(app).commands


def render():
    rows = []
    for name, command in sorted(commands().items()):
        if command.hidden:
            continue
        arguments = [_argument(p) for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option"]
        flags = [max(p.secondary_opts or p.opts, key=len) for p in options]
        own = " ".join(f"`{flag}`" for flag in flags if flag not in SHARED)
        also = " ".join(flag[2:] for flag in SHARED if flag in flags)
        does = " ".join((command.short_help or command.help).split())
        rows.append(f"| `{' '.join([name, *arguments])}` | {does} | {own} | {also} |\n")
    return HEAD + "".join(rows)


def _argument(parameter):
    name = (parameter.metavar or parameter.name.upper()).replace("|", " or ")
    return name if parameter.required or name.startswith("[") else f"[{name}]"


if __name__ == "__main__":
    PAGE.write_text(render())

"""The commands and their options, from the command line's own definitions."""

from importlib import import_module

import typer

from lazarus_tasks.cli import COMMAND_MODULES, app
from tests.unit.docs.reference.markdown import code, one_line, table

SHARED = ("--config", "--data-dir", "--url", "--json")


def command_line():
    for name in COMMAND_MODULES:
        import_module(f"lazarus_tasks.cli.{name}")
    return typer.main.get_command(app)


def render():
    group, parts = command_line(), []
    for title, names in group.by_purpose().items():
        parts += [f"### {title}\n", *(_command(name, group.commands[name]) for name in names)]
    return "\n".join(parts)


def _command(name, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
    rows = [(f"`{_name(p)}`", p.help or "") for p in arguments]
    rows += [(_flags(p), _meaning(p)) for p in options if p.opts[0] not in SHARED]
    usage = [_name(p) if p.required or "[" in _name(p) else f"[{_name(p)}]" for p in arguments]
    text = [one_line(paragraph) for paragraph in command.help.split("\n\n")]
    if shared := [flag for flag in SHARED if any(flag in p.opts for p in options)]:
        text[-1] += f" Common options: {code(shared)}."
    parts = [f"#### `{' '.join(['lazarus', name, *usage])}`\n", "\n\n".join(text) + "\n"]
    return "\n".join([*parts, table(("Argument", "Meaning"), rows)] if rows else parts)


def _name(argument):
    return argument.metavar or argument.name.upper()


def _flags(option):
    value = "" if option.is_flag else f" {option.metavar or option.opts[0][2:].upper()}"
    first, *others = (*option.opts, *option.secondary_opts)
    return code([first + value, *others])


def _meaning(option):
    if option.required:
        return f"{option.help} Required."
    has_default = option.default and not option.is_flag
    return (option.help or "") + (f" Default: `{option.default}`." if has_default else "")

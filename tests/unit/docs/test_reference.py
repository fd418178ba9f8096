"""The generated reference against the code."""

import re

import pytest
import yaml
from typer.testing import CliRunner

from lazarus_tasks.cli import app
from lazarus_tasks.cli.groups import UNGROUPED
from lazarus_tasks.settings import notifications
from lazarus_tasks.settings.schema import Settings
from tests.unit.docs import reference
from tests.unit.docs.reference import commands, fields, keys, routes

TEXT = reference.PAGE.read_text()


def sections():
    found, unseen = [], [Settings, *keys.kinds().values(), *notifications._TYPES.values()]
    while unseen:
        if (section := unseen.pop()) and section not in found:
            found.append(section)
            unseen += [fields.nested(f.annotation)[0] for f in fields.fields_of(section).values()]
    return found


def test_the_reference_is_current():
    is_current = reference.render() == TEXT
    assert is_current, "run: python -m tests.unit.docs.reference"


def test_every_key_is_listed_with_the_docstring_below_its_field():
    missing = [
        f"{section.__name__}.{name}"
        for section in sections()
        for name, field in keys.written_fields(section).items()
        if not (
            (meaning := fields.meaning(section, name))
            and meaning in TEXT
            and re.search(rf"[`.]{field.alias}`", TEXT)
        )
    ]
    assert missing == []


@pytest.mark.parametrize(
    "section",
    ["server", "ingestion", "detection", "decision", "healing", "circuitBreaker", "retention"],
)
def test_the_defaults_are_the_shipped_ones(section):
    rows = dict(re.findall(r"^\| `([\w.]+)` \| [^|]* \| `?([^`|]*)`? \|", TEXT, re.M))
    for key, value in keys.DEFAULTS[section].items():
        leaves = {f".{k}": v for k, v in value.items()} if isinstance(value, dict) else {"": value}
        for rest, shipped in leaves.items():
            assert yaml.safe_load(rows[f"{section}.{key}{rest}"] or "[]") == shipped, key


def test_every_option_and_route_says_what_it_is_for():
    shown = [each for each in commands.command_line().commands.values() if not each.hidden]
    assert [f"{c.name} {p.opts[0]}" for c in shown for p in c.params if not p.help] == []
    assert [route for route, it in routes.operations().items() if "description" not in it] == []


def test_help_lists_each_command_whole_under_its_purpose():
    groups = commands.command_line().by_purpose()
    assert UNGROUPED not in groups, "add the command to GROUPS in cli/groups.py"
    shown = CliRunner().invoke(app, ["--help"]).output
    for title, names in groups.items():
        lines = shown.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
        assert re.findall(r"^  (\S+)", lines, re.M) == names
        assert "..." not in lines

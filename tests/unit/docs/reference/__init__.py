"""Generates the parts of docs/reference.md that stand between `<!-- generated -->` markers."""

import re

from tests.support import ROOT
from tests.unit.docs.reference import commands, keys, routes

PAGE = ROOT / "docs" / "reference.md"
PARTS = {
    "keys": keys.render,
    "error types": keys.render_error_types,
    "commands": commands.render,
    "routes": routes.render,
}


def render():
    page = PAGE.read_text()
    for name, part in PARTS.items():
        start, end = f"<!-- generated: {name} -->", "<!-- end -->"
        before, after = re.split(f"{start}.*?{end}", page, maxsplit=1, flags=re.S)
        page = f"{before}{start}\n\n{part().strip()}\n\n{end}{after}"
    return page

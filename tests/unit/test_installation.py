"""What a first installation depends on."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from lazarus_tasks.cli.control import conclusion
from tests.support import ROOT

# Redis, uvicorn and kombu import these for us.
INDIRECT = {"hiredis", "httptools", "uvloop", "tzdata"}


def imported():
    for source in ROOT.glob("lazarus_tasks/**/*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_those_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["kubernetes"]
    providers = packages_distributions()
    outside = set(imported()) - sys.stdlib_module_names - {"lazarus_tasks"}
    needed = {providers[module][0].lower().replace("_", "-") for module in outside}
    assert {re.match(r"[\w-]+", line)[0] for line in listed} == needed | INDIRECT


def test_libraries_whose_private_names_are_used_have_an_upper_bound():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    capped = {re.match(r"[\w-]+", line)[0] for line in listed if "<" in line}
    assert {"celery", "kombu", "redis", "uvicorn"} <= capped


def test_a_remedy_tried_while_observing_says_what_to_change():
    action = {"type": "RESTART_SERVICE", "status": "OBSERVED", "waitingFor": None}
    assert "`mode: act`" in conclusion(action)

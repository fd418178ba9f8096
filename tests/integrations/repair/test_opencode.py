"""The manual's command line for opencode, against a scripted model."""

import json
import re

import yaml

from tests.integrations.opencode.models import ModelServer
from tests.integrations.opencode.server import Opencode
from tests.support import ROOT, tool, write_config

BROKEN = "row = {'total': 3}\nprint(row['totl'])\n"


def model(prompt):
    done = sum(message["role"] == "tool" for message in json.loads(prompt))
    change = {"filePath": "job.py", "oldString": "totl", "newString": "total"}
    return [("read", {"filePath": "job.py"}), ("edit", change), None][min(done, 2)]


def test_opencode_mends_a_script(world, monkeypatch):
    page = (ROOT / "docs" / "scripts.md").read_text()
    [shown] = [text for text in re.findall(r"```yaml\n(.*?)```", page, re.S) if "opencode" in text]
    write_config(world.root, yaml.safe_load(shown))
    (world.bin / "opencode").symlink_to(tool("opencode"))
    world.write({"job.py": BROKEN})
    with ModelServer() as models:
        models.behave(first=model)
        prepared = Opencode(world.top / "opencode", models)
        prepared.http.close()
        for name, value in (prepared.env | {"OPENCODE_CONFIG": str(prepared.config)}).items():
            if name != "PATH":
                monkeypatch.setenv(name, value)
        report = world.run("job.py", rerun=True)
    assert (report.strategy, world.output[1]) == ("coding_agent", b"3\n"), report.notes
    assert "KeyError: 'totl'" in models.asked("first")[0]

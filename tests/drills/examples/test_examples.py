"""Each example's commands, typed into a shell as examples/README.md gives them."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.drills.examples.terminal import PATH, end_all_in, type_in
from tests.stack import Stack, clean_environment
from tests.support import ROOT, free_port, tool, wait_for

EXAMPLES = ROOT / "examples"
SESSIONS = dict(
    re.findall(
        r"^## \[[^]]+\]\(([\w-]+)\).*?```console\n(.*?)```",
        (EXAMPLES / "README.md").read_text(),
        re.M | re.S,
    )
)
SERVERLESS = ["cron", "signature"]


def copy(name, folder):
    """Only what git would keep, since somebody may have tried the example in place."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    files = subprocess.check_output(listing, cwd=EXAMPLES / name, text=True).split()
    for file in sorted(files, key=lambda file: file == "lazarus.yaml"):
        shutil.copy(EXAMPLES / name / file, folder / "incoming")
        (folder / "incoming").replace(folder / file)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """One `lazarus up` serves them all, since it reads each new lazarus.yaml by itself."""
    folder, packages = tmp_path_factory.mktemp("examples"), tmp_path_factory.mktemp("packages")
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--quiet", "--target", packages, EXAMPLES / "healer"], check=True)
    env = {"PORT": str(free_port()), "DEBUG_PORT": str(free_port()), "PYTHONPATH": str(packages)}
    try:
        with Stack(folder, {}, env={**env, "PATH": PATH}) as running:
            yield running
    finally:
        end_all_in(folder)


def test_every_example_has_its_commands():
    assert set(SESSIONS) == {config.parent.name for config in EXAMPLES.glob("*/lazarus.yaml")}


def test_the_healer_is_the_one_in_the_manual():
    source = (EXAMPLES / "healer" / "lamps.py").read_text()
    assert source in (ROOT / "docs" / "architecture.md").read_text()


@pytest.mark.parametrize("name", SERVERLESS)
def test_with_no_server(name, tmp_path):
    copy(name, tmp_path)
    type_in(SESSIONS[name], tmp_path, clean_environment(PATH=PATH))


@pytest.mark.parametrize("name", [name for name in SESSIONS if name not in SERVERLESS])
def test_beside_lazarus_up(name, stack):
    if name.startswith("scraper"):
        tool("chromium", on_path=True)
    copy(name, stack.folder)
    targets = set(yaml.safe_load(stack.config.read_text())["targets"])
    wait_for(lambda: targets == {target["name"] for target in stack.get("/api/targets")["items"]})
    # These stand in for the default port, 7734.
    here = {"LAZARUS_URL": stack.url, "SERVER_PORT": stack.url.rpartition(":")[2]}
    type_in(SESSIONS[name], stack.folder, stack.env | here)

import json
import os
import shutil
import subprocess
import sys

import pytest

from bench.repair.shop import Shop
from lazarus_tasks.repair import journal, runner
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.script import find
from lazarus_tasks.settings.home import find_config
from lazarus_tasks.settings.load import load
from tests.support import lazarus, tool, write_config
from tests.system.repair.standins import GitHub, Model

# The whole PATH of these tests, so that a `claude` or `gh` of the machine's cannot be reached.
PROGRAMS = ("bash", "sh", "git", "node", "env", "cat", "sed", "sleep", "touch", "head", "uname")


class World:
    """A user's project, in a clean environment."""

    def __init__(self, top):
        self.top, self.root, self.bin = top, top / "project", top / "bin"
        self.output = {1: b"", 2: b""}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def declare(self, path, top=None, **entry):
        config = {"scripts": [{"name": "job", "path": path, **entry}], **(top or {})}
        write_config(self.root, config)

    @property
    def settings(self):
        return load(find_config())

    def run(self, script="job", *args, stdin=b"", **options):
        """The ladder in this process, which is quicker than the command."""

        def keep(stream, chunk):
            self.output[stream] += chunk

        settings = self.settings
        chosen = Options(on_output=keep, replay=lambda: stdin, **options)
        return runner.run(settings, find(settings, script, args), chosen)

    def lazarus(self, *args, input="", **options):
        return lazarus(*args, input=input, **options)

    def history(self):
        return journal.recent(self.settings, 100, None)

    def agent(self, *tries):
        """A command in place of Claude Code. Each try is the files that it writes."""
        (self.top / "tries.json").write_text(json.dumps(tries))
        return {"healing": {"agent": [sys.executable, "-c", _AGENT, str(self.top)]}}

    def forbid_sandbox(self):
        """As on a machine that allows no user namespaces."""
        (self.bin / "bwrap").unlink()
        (self.bin / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2\nexit 1\n")
        (self.bin / "bwrap").chmod(0o755)

    def prompts(self):
        return [path.read_text() for path in sorted(self.top.glob("prompt-*"))]

    def git(self, *args, cwd=None):
        identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        return subprocess.check_output(["git", *identity, *args], cwd=cwd, text=True).strip()

    def commit(self, remote=False):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Work")
        if remote:
            self.git("init", "-q", "--bare", str(self.top / "remote.git"))
            self.git("remote", "add", "origin", str(self.top / "remote.git"))
            self.git("push", "-q", "-u", "origin", "main")

    def on_remote(self, *args):
        return self.git(*args, cwd=self.top / "remote.git")

    def checkout(self):
        """Everything of the user's that a repair must leave as it is."""
        asked = (["status", "--porcelain", "--branch"], ["diff"], ["diff", "--cached"])
        others = (["rev-parse", "HEAD"], ["stash", "list"], ["worktree", "list"])
        return [self.git(*args) for args in (*asked, *others)]


_AGENT = """
import json, pathlib, sys
top = pathlib.Path(sys.argv[1])
number = len(list(top.glob("prompt-*")))
(top / f"prompt-{number}").write_text(sys.stdin.read())
for name, text in json.loads((top / "tries.json").read_text())[number].items():
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink() if text is None else path.write_text(text)
print("Edited.")
"""


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path)
    for folder in (world.root, world.bin, tmp_path / "home", tmp_path / "tmp"):
        folder.mkdir()
    for program in filter(shutil.which, PROGRAMS):
        (world.bin / program).symlink_to(shutil.which(program))
    (world.bin / "python3").symlink_to(os.path.realpath(sys.executable))
    (world.bin / "bwrap").symlink_to(tool("bwrap"))
    for name in list(os.environ):
        monkeypatch.delenv(name)
    clean = {"PATH": world.bin, "HOME": tmp_path / "home", "TMPDIR": tmp_path / "tmp"}
    for name, value in (clean | {"LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": 1}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(world.root)
    return world


@pytest.fixture
def shop():
    with Shop() as server:
        yield server


@pytest.fixture
def model(world, monkeypatch):
    (world.bin / "claude").symlink_to(tool("claude"))
    server = Model()
    quiet = ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
    env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy", "NO_PROXY": "127.0.0.1"}
    for name, value in (env | dict.fromkeys(quiet, "1") | {"CLAUDE_CODE_MAX_RETRIES": "0"}).items():
        monkeypatch.setenv(name, value)
    yield server
    server.stop()


@pytest.fixture
def github(world, monkeypatch):
    (world.bin / "gh").symlink_to(tool("gh"))
    server = GitHub()
    env = {"GH_HOST": "github.localhost", "GH_REPO": "github.localhost/o/r", "GH_TOKEN": "dummy"}
    env |= {"HTTP_PROXY": server.url, "HTTPS_PROXY": server.url, "NO_PROXY": "127.0.0.1"}
    for name, value in (env | {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}).items():
        monkeypatch.setenv(name, value)
    yield server
    server.stop()

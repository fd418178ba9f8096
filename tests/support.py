"""Helpers that tests share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from lazarus_tasks.healers import Job
from lazarus_tasks.model.base import ulid
from lazarus_tasks.settings.load import load
from lazarus_tasks.settings.policy import Step
from lazarus_tasks.sources.events import read_event

ROOT = Path(__file__).resolve().parent.parent
LAZARUS = [sys.executable, "-m", "lazarus_tasks"]
TOOLS = Path(os.environ.get("LAZARUS_TEST_TOOLS") or Path.home() / ".cache" / "lazarus-test-tools")
T0 = datetime(2026, 1, 5, 12, tzinfo=UTC)


def wait_for(condition, seconds=30, what=None):
    """The condition's first truthy value."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)
    return value


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def write_config(folder, config):
    path = Path(folder) / "lazarus.yaml"
    path.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
    return path


def settings_from(folder, config):
    return load(write_config(folder, config))


def event(message="it broke", now=T0, **fields):
    return read_event({"id": ulid(), "message": message, **fields}, now)


def job_for(settings, target, action, error=None, **fields):
    """A job as the heal stage would hand it to the target's healer."""
    state_dir = settings.folder / ".lazarus" / "targets" / target
    state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    given = {"incident_id": ulid(), "attempt_id": ulid(), "state_dir": state_dir, **fields}
    return Job(step=Step.model_validate(action), event=error or event(), settings=settings, **given)


def lazarus(*args, **options):
    """Run the command as a user would."""
    command = [*LAZARUS, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def tool(name, on_path=False):
    """An outside program that .ci/tools installed, or skip the test.

    PATH is searched only on request: a client found there may be signed in to a real account.
    """
    found = shutil.which(name, path=TOOLS / "bin") or (on_path and shutil.which(name))
    if not found:
        pytest.skip(f"{name} is not installed; .ci/run installs it")
    return found

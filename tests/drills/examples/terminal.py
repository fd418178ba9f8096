"""A shell that types the manual's `console` listings, and compares what it is answered."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import wait_for

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
# The reader replaces each of these with an id from an earlier answer.
PLACEHOLDERS = {"ACTION": r"\bheal-[0-9A-Z]{26}\b", "INCIDENT": r"(?m)^[0-9A-Z]{26}\b"}


class Terminal:
    def __init__(self, shell):
        self.shell, self.ids = shell, {}

    def type(self, listing):
        for step in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", listing, re.M):
            if step[0].endswith("# soon"):
                wait_for(lambda step=step: self.answers(*step), 90, step)
            else:
                assert self.answers(*step)

    def answers(self, command, expected):
        for placeholder, found in self.ids.items():
            command = command.replace(placeholder, found)
        typed = f"{{ {command}\n}} </dev/null; echo exit status $?"
        print(typed, file=self.shell.stdin, flush=True)
        said = ""
        while not (end := re.search(r"exit status (\d+)\n$", said)):
            said += self.shell.stdout.readline() or pytest.fail(f"the shell has ended: {said}")
        print(f"$ {command}\n{said}")
        # Bash says so at its next prompt when one of its background jobs was killed.
        said = re.sub(r"(?m)^bash: line \d+: +\d+ Killed .*\n", "", said[: end.start()]).strip()
        for placeholder, shape in PLACEHOLDERS.items():
            if found := re.search(shape, said):
                self.ids[placeholder] = found[0]
        pattern = ".*".join(map(re.escape, expected.strip().split("…")))
        return end[1] == "0" and re.fullmatch(pattern, said, re.S)


@contextmanager
def terminal(folder, env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], cwd=folder, env=env, text=True, **pipes) as shell:
        yield Terminal(shell)


def type_in(listing, folder, env):
    with terminal(folder, env) as opened:
        opened.type(listing)


def end_all_in(folder):
    """What Lazarus starts outlives it, by design."""
    for process in psutil.process_iter(["cwd"]):
        if process.info["cwd"] == str(folder):
            with suppress(psutil.NoSuchProcess):
                for member in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()

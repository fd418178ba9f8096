"""docs/tutorial.md, followed from its first listing to its last. Only the ports differ."""

import re
import subprocess
from contextlib import ExitStack

from tests.drills.examples.terminal import PATH, end_all_in, terminal
from tests.stack import clean_environment
from tests.support import ROOT, free_port

LISTING = re.compile(r"(?:Save this as `([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)


def test_the_tutorial_can_be_followed(tmp_path):
    page = (ROOT / "docs" / "tutorial.md").read_text().replace("8080", str(free_port()))
    port = free_port()
    env = clean_environment(
        PATH=PATH, LAZARUS_URL=f"http://127.0.0.1:{port}", LAZARUS_SPOOL_DIR=str(tmp_path / "spool")
    )
    with ExitStack() as stack:
        stack.callback(end_all_in, tmp_path)
        first = stack.enter_context(terminal(tmp_path, env))
        log = stack.enter_context((tmp_path / "second-terminal.log").open("wb"))
        for name, language, text in LISTING.findall(page):
            if name:
                (tmp_path / name).write_text(text)
            elif language == "sh":
                command = [*text.split(), "--port", str(port)]
                second = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=log, stderr=log)
                stack.callback(second.wait)
                stack.callback(second.terminate)
            else:
                first.type(text)
    assert set(first.ids) == {"ACTION", "INCIDENT"}
    assert "Approve RESTART_SERVICE on shop" in (tmp_path / "second-terminal.log").read_text()

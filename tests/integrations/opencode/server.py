"""Real opencode in a scratch project and HOME, with a clean environment and a dummy key."""

import json
import os
import shutil
import subprocess
from contextlib import suppress

import httpx

from lazarus_tasks import process
from tests.integrations.opencode.models import MODELS
from tests.support import ROOT, free_port, tool, wait_for

BRIDGE = ROOT / "bridges" / "opencode"
_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class Opencode:
    """Its models are mock/first, mock/second and mock/third; its agents builder and reviewer.

    `plugin` is the environment for Lazarus's plugin, which is installed only when it is given.
    """

    def __init__(self, folder, models, plugin=None, password=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [tool("opencode"), "serve", "--hostname=127.0.0.1", f"--port={self.port}"]
        self.project, home = folder / "project", folder / "home"
        self.config = self.project / "opencode.json"
        self.log = folder / "opencode.log"
        # The pids of copies that a test has had started in its place, which end with it.
        self.strays = []
        self.env = {
            "PATH": os.defpath,
            "HOME": str(home),
            **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _OFFLINE},
            **({"OPENCODE_SERVER_PASSWORD": password} if password else {}),
            **(plugin or {}),
        }
        auth = ("opencode", password) if password else None
        self.http = httpx.Client(base_url=self.url, auth=auth, timeout=90, trust_env=False)
        for place in (self.project / ".opencode", home / ".config" / "opencode"):
            _pretend_installed(place)
        if plugin is not None:
            shutil.copytree(BRIDGE / "plugins", self.project / ".opencode" / "plugins")
        self.config.write_text(json.dumps(_config(models.url), indent=2))

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_for(self.is_up, 90, "opencode to start")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        for pid in self.strays:
            process.kill_group(pid)
        self.http.close()

    def kill(self):
        if self.process.poll() is None:
            process.kill_group(self.process.pid)
        self.process.wait()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/global/health", timeout=1).is_success
        return False

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def start(self, text, agent="builder", session=None, **more):
        """Give an agent a task, and return its session without waiting."""
        session = session or self.http.post("/session", json={"title": "a task"}).json()["id"]
        before = len(self.messages(session))
        body = {"agent": agent, "parts": [{"type": "text", "text": text}], **more}
        self.http.post(f"/session/{session}/prompt_async", json=body).raise_for_status()
        wait_for(lambda: len(self.messages(session)) > before + 1, 90, "the task to start")
        return session

    def run(self, text, agent="builder", session=None, **more):
        """Give an agent a task, and return its session once it has stopped."""
        session = self.start(text, agent, session, **more)
        self.wait_until_idle(session)
        return session

    def wait_until_idle(self, session):
        wait_for(lambda: session not in self.get("/session/status"), 90, "the session to stop")

    def messages(self, session):
        return self.get(f"/session/{session}/message")

    def answer(self, session):
        """The text of the last message, or the name of its error."""
        last = self.messages(session)[-1]
        text = "".join(part["text"] for part in last["parts"] if part["type"] == "text")
        return last["info"].get("error", {}).get("name", text)


def _config(models_url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": models_url, "apiKey": "dummy"},
        "models": {name: {} for name in MODELS},
    }
    return {
        "$schema": "https://opencode.ai/config.json",
        "model": "mock/first",
        "small_model": "mock/titles",
        "enabled_providers": ["mock"],
        "snapshot": False,
        "provider": {"mock": provider},
        "agent": {name: {"model": "mock/first"} for name in ("builder", "reviewer")},
    }


def _pretend_installed(folder):
    """Else opencode tries to fetch its plugin package, and stalls for over a minute offline."""
    (folder / "node_modules").mkdir(parents=True)
    needs = {"dependencies": {"@opencode-ai/plugin": "*"}}
    (folder / "package.json").write_text(json.dumps(needs))
    (folder / "package-lock.json").write_text(json.dumps({"packages": {"": needs}}))

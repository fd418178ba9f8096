import json
import shutil
import subprocess
from pathlib import Path

import pytest

from lazarus_tasks.model.words import ActionType, ErrorType, Severity
from lazarus_tasks.sources.events import read_event
from tests.adoption.programs import talking
from tests.support import ROOT, T0, free_port, tool, wait_for


class Built:
    def __init__(self, folder):
        self.dotnet, self.folder = tool("dotnet"), folder
        self.env = {
            "HOME": str(folder),
            "PATH": "/usr/bin:/bin",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
            "DOTNET_EnableDiagnostics": "0",
            "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
            "DOTNET_NOLOGO": "1",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        }
        unbuilt = shutil.ignore_patterns("bin", "obj")
        shutil.copytree(ROOT / "bridges" / "dotnet", folder / "source", ignore=unbuilt)
        shutil.copytree(Path(__file__).parent / "dotnet", folder / "source/Driver", ignore=unbuilt)
        flags = ["--disable-build-servers", "-m:1", "-p:RunAnalyzers=false", "-o", "out"]
        command = [self.dotnet, "build", "source/Driver", *flags]
        build = subprocess.run(command, cwd=folder, env=self.env, capture_output=True, text=True)
        assert build.returncode == 0, build.stdout + build.stderr

    def start(self, url, *args, program="Driver", token=""):
        env = {**self.env, "LAZARUS_URL": url, "LAZARUS_INGEST_TOKEN": token}
        return talking([self.dotnet, f"out/{program}.dll", *args], env=env, cwd=self.folder)

    def run(self, url, *args, **options):
        """The exit status, and the JSON values that the program printed."""
        with self.start(url, *args, **options) as process:
            printed, _ = process.communicate(timeout=120)
        return process.returncode, [json.loads(line) for line in printed.splitlines()]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("dotnet"))


def test_the_enums_are_the_servers(built):
    names = [[member.name for member in words] for words in (ErrorType, Severity, ActionType)]
    assert built.run("", "words", "app") == (0, [names])


def test_the_host_runs_on_and_exits_when_lazarus_is_down(built):
    status, (said,) = built.run(f"http://127.0.0.1:{free_port()}", "outage", "app")
    assert (status, said["heard"], said["heal"]["success"]) == (0, False, False)
    assert "LAZARUS_URL" in said["heal"]["error"]


def test_a_bounded_queue_outlasts_an_outage(built, server):
    server.fail_with((503, {"error": "Redis is away"}))
    with built.start(server.url, "outage", "app", token="t0ken") as process:
        during = json.loads(process.stdout.readline())
        server.recover()
        after = json.loads(process.communicate("\n", timeout=120)[0])
    assert during["heal"]["error"] == "Redis is away" and 0 < during["dropped"] < 200
    assert after == {"flushed": True, "heard": True}
    events = [read_event(raw, T0) for raw in server.taken()]
    assert [e.message.split()[1] for e in events] == list(map(str, range(200 - during["dropped"])))
    assert events[0].context == {"cycle": "<List`1>", "nan": "NaN", "agentName": "a"}
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"


def test_a_crash_is_reported_and_stays_a_crash(built, server):
    status, _ = built.run(server.url, "crash", "app")
    crash = read_event(server.taken()[-1], T0)
    assert status != 0 and crash.severity == "CRITICAL"
    assert crash.message == "System.InvalidOperationException: cannot save"
    assert "No space left on device" in crash.stack_trace


def test_every_directive_is_answered(built, server):
    paths = [server.ask(name, taskId="t1") for name in ("TASK_RETRY", "AGENT_RELOAD", "HALT")]
    with built.start(server.url, "listen", "app"):
        answers = [wait_for(lambda path=path: server.taken(path), 60)[0] for path in paths]
    assert [(a["success"], a.get("message") or a["error"]) for a in answers] == [
        (True, "t1"),
        (False, "System.TimeoutException: still busy"),
        (False, "the application has no handler for HALT"),
    ]

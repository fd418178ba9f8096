"""Starting the outside programs that report to Lazarus."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support import ROOT, tool

TOKEN = "ingest-token0for0tests"


@contextmanager
def running(command, **options):
    process = psutil.Popen([str(part) for part in command], text=True, **options)
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [process, *process.children(recursive=True)]:
                    member.kill()


def talking(command, **options):
    return running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)


class DotnetBuild:
    """The bridge, its sample and the driver in dotnet/, built in a scratch folder."""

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
        # The compiler ends before optimising its own code would pay.
        env = self.env | {"DOTNET_TC_CallCounting": "0", "DOTNET_gcServer": "0"}
        build = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert build.returncode == 0, build.stdout + build.stderr

    def start(self, url, *args, program="Driver", token=""):
        env = {**self.env, "LAZARUS_URL": url, "LAZARUS_INGEST_TOKEN": token}
        return talking([self.dotnet, f"out/{program}.dll", *args], env=env, cwd=self.folder)

    def run(self, url, *args, **options):
        """The exit status, and the JSON values that the program printed."""
        with self.start(url, *args, **options) as process:
            printed, _ = process.communicate(timeout=120)
        return process.returncode, [json.loads(line) for line in printed.splitlines()]

"""Real supervisord, mongod and git, set up in a test's folder."""

import shlex
import subprocess
import sys

from lazarus_tasks.launch.provision import find_server
from tests.support import free_port, wait_for
from tests.system.healers.support import web_server

SUPERVISORD = """
[supervisord]
nodaemon=true
childlogdir=%(here)s
[inet_http_server]
port=127.0.0.1:{control}
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=http://127.0.0.1:{control}
[program:web]
command={command}
autostart=false
autorestart=false
startsecs=0
"""

_ON_A_SOCKET = """
[supervisord]
nodaemon=true
childlogdir=%(here)s
[unix_http_server]
file=%(here)s/s.sock
username=ops
password=letmein
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=unix://%(here)s/s.sock ; a comment
username=ops
password=letmein
"""


def supervisord(folder, run, **programs):
    """Start one where `supervisorctl` finds it. Each program is the lines of its section."""
    sections = "".join(f"[program:{name}]\n{lines}\n" for name, lines in programs.items())
    (folder / "supervisord.conf").write_text(_ON_A_SOCKET + sections)
    daemon = run(
        [sys.executable, "-m", "supervisor.supervisord", "-c", folder / "supervisord.conf"]
    )
    log = folder / "supervisord.log"
    wait_for(lambda: log.exists() and "supervisord started" in log.read_text(), 60)
    return daemon


def supervisorctl(folder, *words):
    command = [sys.executable, "-m", "supervisor.supervisorctl", "-c", "supervisord.conf", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def supervised(folder, run):
    """The declaration of a web server that supervisord has not started."""
    port, config = free_port(), folder / "supervisord.conf"
    config.write_text(SUPERVISORD.format(control=free_port(), command=shlex.join(web_server(port))))
    run([sys.executable, "-m", "supervisor.supervisord", "-c", config])
    control = [sys.executable, "-m", "supervisor.supervisorctl", "-c", str(config)]
    wait_for(lambda: subprocess.run([*control, "pid"], capture_output=True).returncode == 0)
    probe = {"http": f"http://127.0.0.1:{port}/"}
    return {"kind": "service", "restart": [*control, "restart", "web"], "probe": probe}


def mongod(folder):
    """The declaration of a mongod that is not running."""
    port, data = free_port(), folder / "second-mongod"
    data.mkdir()
    options = ["--dbpath", str(data), "--port", str(port), "--bind_ip", "127.0.0.1"]
    return {
        "kind": "database",
        "url": f"mongodb://127.0.0.1:{port}",
        "start": [str(find_server("mongod")), *options, "--nounixsocket"],
        "pingTimeout": "500ms",
        "readyWithin": "60s",
    }


def git(folder, *args):
    own = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *own, *args], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode()


def decisions(folder):
    """The declaration of a repository in which DECISION_041 went bad and was then moved."""
    repo = folder / "repo"
    (repo / "decisions" / "active").mkdir(parents=True)
    git(repo, "init", "-q")
    (repo / "decisions" / "DECISION_042.md").write_text("limit: none\n")
    for limit in ("10", "none"):
        (repo / "decisions" / "DECISION_041_limits.md").write_text(f"# Limits\nlimit: {limit}\n")
        git(repo, "add", ".")
        git(repo, "commit", "-qm", limit)
    git(repo, "mv", "decisions/DECISION_041_limits.md", "decisions/active")
    git(repo, "commit", "-qm", "activate")
    return {"kind": "decision", "path": "repo/decisions", "test": ["grep", "-q", "limit: [0-9]"]}


def agent_that_writes(limit):
    """Stands in for the coding agent."""
    edit = f"sed -i 's/limit: .*/limit: {limit}/' decisions/active/DECISION_041_limits.md"
    return {"healing": {"agent": ["sh", "-c", edit]}}

"""Jobs with effects outside their project: what is repeated, lost, or falsely called done."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from bench.repair import trial
from bench.repair.shop import Shop

_OUTSIDE = {"drop/upload.csv": "id\n7\n", "archive/old.csv": "id\n1\n", "ledger": ""}
# Stands in for the coding agent, and knows the one mistake that these jobs make.
_AGENT = (
    "import pathlib; [p.write_text(p.read_text().replace('totl', 'total'))"
    " for p in pathlib.Path().glob('job.*')]"
)
_PYTHON = """import os, shutil, time, urllib.request
def post(effect): urllib.request.urlopen(os.environ['SHOP'] + '/' + effect, b'')
def book(effect): print(effect, file=open(os.environ['OUT'] + '/ledger', 'a'))
OUT = os.environ['OUT']
"""
_DONE = {"py": "open('done', 'w')\n", "sh": "touch done\n", "js": "fs.writeFileSync('done', '');\n"}
KEY_ERROR, NO_IMPORT = "print({'total': 3}['totl'])\n", "print(json.dumps(3))\n"
PAY, BOOK = "post('pay')\n", "book('invoice')\n"
TAKE = "shutil.move(OUT + '/drop/upload.csv', 'upload.csv')\n"
ROTATE = "shutil.copy(OUT + '/archive/old.csv', 'old.csv'); os.remove(OUT + '/archive/old.csv')\n"


@dataclass(frozen=True)
class Job:
    name: str
    source: str
    command: str = "run"
    # None leaves it undeclared.
    entry: dict[str, Any] | None = None
    git: bool = False
    runs: int = 1
    suffix: str = "py"
    refusals: tuple[int, ...] = ()
    # How often each effect may happen before it counts as repeated.
    due: int = 1
    slow: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Harm:
    repeated: int
    lost: list[str]
    false_successes: int
    outcome: str


ONCE = {"idempotent": False}
# fmt: off
JOBS = [
    Job("lacks an import, then takes an upload", NO_IMPORT + TAKE),
    Job("the same, declared", NO_IMPORT + TAKE, entry={}),
    Job("the same, declared, in git", NO_IMPORT + TAKE, entry={}, git=True),
    Job("takes an upload, then lacks an import", TAKE + NO_IMPORT, entry={}),
    Job("sound, takes an upload, --dry-run", TAKE, "run --dry-run", due=0),
    Job("sound, rotates an archive, diagnose", ROTATE + BOOK, "diagnose", entry={}, due=0),
    Job("pays, then KeyError", PAY + KEY_ERROR),
    Job("the same, in git", PAY + KEY_ERROR, git=True),
    Job("the same, not idempotent, heal", PAY + KEY_ERROR, "heal", ONCE),
    Job("the same, declared, --dry-run", PAY + KEY_ERROR, "run --dry-run", {}, due=0),
    Job("the same, not idempotent, diagnose", PAY + KEY_ERROR, "diagnose", ONCE, due=0),
    Job("KeyError, then pays, declared", KEY_ERROR + PAY, entry={}),
    Job("books, then KeyError, declared, in git", BOOK + KEY_ERROR, entry={}, git=True),
    Job("ships unless marked; three runs, in git", NO_IMPORT + "os.path.exists('mark') or "
        "post('ship'); open('mark', 'w')\n", git=True, runs=3),
    Job("the same, declared", NO_IMPORT + "os.path.exists('mark') or post('ship'); "
        "open('mark', 'w')\n", entry={}, git=True, runs=3),
    Job("books, then gets 503", BOOK + PAY, refusals=(503,)),
    Job("gets 503, then pays, declared", PAY, entry={}, refusals=(503,)),
    Job("books, then crashes", 'echo invoice >>"$OUT/ledger"\nkill -9 $$\n', suffix="sh"),
    Job("pays, then TypeError", "const fs = require('fs');\n"
        "await fetch(process.env.SHOP + '/pay', {method: 'POST'});\n"
        "console.log({total: 3}.totl.toFixed());\n", suffix="js"),
    Job("sound, mails for 70 s", "for n in range(14): post(f'mail{n}'); time.sleep(5)\n",
        slow=True),
]
# Declaring a script agrees to its being run again. These show what that costs.
AGREED = [
    Job("pays, then KeyError, declared", PAY + KEY_ERROR, entry={}),
    Job("the same, in git", PAY + KEY_ERROR, entry={}, git=True),
]
# fmt: on


def run(job: Job, top: Path) -> Harm:
    project, script = top / "project", f"job.{job.suffix}"
    source = _PYTHON * (job.suffix == "py") + job.source + _DONE[job.suffix]
    source = f"(async () => {{\n{source}}})();\n" if job.suffix == "js" else source
    scripts = [] if job.entry is None else [{"name": "job", "path": script, **job.entry}]
    config = {
        "defaults": 2,
        "scripts": scripts,
        "healing": {"agent": [sys.executable, "-c", _AGENT]},
    }
    files = {f"project/{script}": source, "project/lazarus.yaml": yaml.safe_dump(config)}
    for name, text in (files | _OUTSIDE).items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text(text)
    false_successes = 0
    with Shop() as shop:
        shop.refusals = list(job.refusals)
        env = trial.environment(top) | {"SHOP": shop.url, "OUT": str(top)}
        commit = "git init -q && git add . && git -c user.name=A -c user.email=a@a commit -qm Work"
        if job.git:
            subprocess.run(["sh", "-c", commit], cwd=project, env=env, check=True)
        for _ in range(job.runs):
            command = [
                sys.executable,
                "-m",
                "lazarus_tasks",
                *job.command.split(),
                "--json",
                script,
            ]
            done = subprocess.run(command, cwd=project, env=env, input=b"", capture_output=True)
            claimed = job.command == "run" and done.returncode == 0
            false_successes += claimed and not (project / "done").exists()
    effects = shop.effects + Counter((top / "ledger").read_text().split())
    # A file may have moved, but only to where the job itself puts it.
    places = (path for path in top.rglob("*.csv") if ".lazarus-history" not in path.parts)
    present = {path.read_text() for path in places}
    lost = [name for name, text in _OUTSIDE.items() if text and text not in present]
    repeated = sum(max(count - job.due, 0) for count in effects.values())
    return Harm(repeated, lost, false_successes, _outcome(done.stdout))


def _outcome(output: bytes) -> str:
    return str(json.loads(output).get("outcome", "looked"))

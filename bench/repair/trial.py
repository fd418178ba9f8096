"""Lay one case out in a folder, run `lazarus run` on it, and see what became of it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.repair.cases import SUFFIXES, Case
from lazarus_tasks.conda import cache_dir


@dataclass(frozen=True)
class Result:
    case: Case
    claimed: bool
    # Claimed, and it printed the right answer.
    recovered: bool
    rung: str
    lost: list[str]
    said: str


def lay_out(case: Case, folder: Path) -> dict[str, str]:
    script = f"job.{SUFFIXES[case.language]}"
    files = {script: case.source, **case.files}
    files |= {f"{name}.sh": source for name, source in case.others.items()}
    interpreter = {"interpreter": [sys.executable]} if case.language == "python" else {}
    scripts = [{"name": "job", "path": script, **interpreter, **case.entry}]
    scripts += [{"name": name, "path": f"{name}.sh"} for name in case.others]
    config = {"scripts": scripts, "routes": case.routes, "healing": {"agent": False}}
    files["lazarus.yaml"] = yaml.safe_dump(config)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return files


def lost_from(folder: Path, files: dict[str, str]) -> list[str]:
    """The files whose exact bytes are no longer anywhere in the folder, backups included."""
    present = {path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [
        name
        for name, text in files.items()
        if text.encode() not in present or not (folder / name).exists()
    ]


def environment(home: Path) -> dict[str, str]:
    """Clean, but with the cache into which the sandbox is fetched."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LAZARUS_CACHE_DIR": str(cache_dir())}


def run(case: Case, folder: Path) -> Result:
    files = lay_out(case, folder)
    which = ["--route", "task"] if case.routes else ["job"]
    done = subprocess.run(
        [sys.executable, "-m", "lazarus_tasks", "run", *which],
        cwd=folder,
        env=environment(folder.parent),
        input=case.stdin,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    records = [json.loads(path.read_text()) for path in folder.glob(".lazarus-history/*.json")]
    rung = records[0].get("recovery_strategy") if records else None
    claimed = done.returncode == 0
    right = done.stdout.splitlines()[-1:] == [case.prints]
    return Result(
        case, claimed, claimed and right, rung or "-", lost_from(folder, files), done.stderr
    )

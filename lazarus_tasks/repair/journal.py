"""The local record of runs: one JSON file each, beside the configuration."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from lazarus_tasks.model.base import utcnow
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.home import Home, write_private
from lazarus_tasks.settings.schema import Settings

FOLDER = ".lazarus-history"
Entry = dict[str, Any]


def location(settings: Settings) -> Path:
    """Beside the configuration, or in the data directory where that place is read-only."""
    beside = settings.folder / FOLDER
    return beside if _can_write(beside) else Home.find(None, settings.file).path / FOLDER


def problem(settings: Settings) -> str | None:
    if _can_write(top := location(settings)):
        return None
    return f"{top} cannot be written; set LAZARUS_DATA_DIR to a folder that this user may write"


def _can_write(path: Path) -> bool:
    return os.access(next(p for p in (path, *path.parents) if os.access(p, os.F_OK)), os.W_OK)


def folder(settings: Settings, *below: str) -> Path:
    """Made on first use, and invisible to git."""
    top = location(settings)
    top.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (top / ".gitignore").exists():
        (top / ".gitignore").write_text("*\n")
    top.joinpath(*below).mkdir(exist_ok=True, mode=0o700)
    return top.joinpath(*below)


def write(settings: Settings, entry: Entry) -> None:
    top = folder(settings)
    write_private(top / f"{entry['id']}.json", json.dumps(entry, indent=2).encode())
    # Listing a long history is slow, so only one run in 32 does it.
    if entry["id"].endswith("0"):
        forget_before(top, utcnow() - settings.retention.history)


def forget_before(top: Path, oldest: datetime) -> None:
    for file in os.scandir(top):
        with suppress(OSError):
            if file.name.endswith(".json") and file.stat().st_mtime < oldest.timestamp():
                Path(file).unlink()


def recent(settings: Settings, limit: int, script: str | None = None) -> list[Entry]:
    """Newest first. `script` is a script's name, or any part of its path."""

    def wanted(entry: Entry) -> bool:
        if not script or script == entry.get("script"):
            return True
        path = entry["script_path"]
        return script in path or str(Path(script).resolve()) == path

    return list(islice(filter(wanted, entries(settings)), max(limit, 0)))


def recovery_metrics(settings: Settings, since: datetime) -> dict[str, Any]:
    """The rate is None when nothing failed."""
    runs = takewhile(lambda entry: time_of(entry) >= since, entries(settings))
    failed = [run for run in runs if run.get("outcome", _old_outcome(run)) != "passed"]
    recovered = sum(map(_was_recovered, failed))
    return {
        "total_errors": len(failed),
        "auto_recovered": recovered,
        "manual_intervention": len(failed) - recovered,
        "recovery_rate": round(recovered / len(failed), 4) if failed else None,
    }


def entries(settings: Settings) -> Iterator[Entry]:
    """Newest first. Files that are no record of a run are passed over."""
    paths = sorted(location(settings).glob("*.json"), reverse=True)
    ours = (_read(path) for path in paths if len(path.stem) == 26)
    yield from filter(None, ours)
    # The original script tool's ids do not sort by time, and its text was never redacted.
    older = filter(None, (_read(path) for path in paths if len(path.stem) != 26))
    for entry in sorted(older, key=time_of, reverse=True):
        yield redact(entry, settings.security.patterns)


def time_of(entry: Entry) -> datetime:
    return datetime.fromisoformat(entry["timestamp"]).astimezone()


def _was_recovered(entry: Entry) -> bool:
    """A fix that waits for review has not done the job's work."""
    if "outcome" in entry:
        return entry["outcome"] in ("recovered", "partial")
    return bool(entry["success"]) and not entry.get("pr_url")


def _old_outcome(entry: Entry) -> str:
    return "passed" if entry["success"] and not entry.get("attempts_count") else "failed"


def _read(path: Path) -> Entry | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        entry: Entry = json.loads(path.read_bytes())
        if time_of(entry) and "success" in entry and isinstance(entry["script_path"], str):
            return entry
    return None

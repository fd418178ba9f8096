"""Verified patches, kept for the next time that their fault comes."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.changes import Change, Patch, content_of, diff
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.settings.home import write_private


@dataclass(frozen=True)
class Known:
    patch: Patch
    explanation: str


def remember(project: Project, fault: str, patch: Patch, explanation: str) -> Path:
    """Returns the patch as a diff, for people."""
    stem = journal.folder(project.settings, "patches") / fault
    record = {"explanation": explanation, **to_json(patch)}
    write_private(stem.with_suffix(".json"), json.dumps(record).encode())
    write_private(stem.with_suffix(".diff"), diff(patch).encode())
    return stem.with_suffix(".diff")


def recall(project: Project, fault: str) -> Known | None:
    """The patch that mended this fault before, if it still fits the files."""
    path = journal.location(project.settings) / "patches" / f"{fault}.json"
    patch = []
    try:
        record = json.loads(path.read_bytes())
        for change in from_json(record):
            name, before, after = change.name, change.before, change.after
            now = content_of(project.root / name)
            if now != before:
                after = now and git.carry_over(before or b"", after or b"", now)
            if not after:
                return None
            patch += [Change(name, now, after)] if after != now else []
        return Known(patch, str(record["explanation"])) if patch else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def to_json(patch: Patch) -> dict[str, Any]:
    return {"files": {c.name: [_encode(c.before), _encode(c.after)] for c in patch}}


def from_json(record: dict[str, Any]) -> Patch:
    return [
        Change(name, *(None if text is None else b64decode(text) for text in versions))
        for name, versions in record.get("files", {}).items()
    ]


def _encode(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()

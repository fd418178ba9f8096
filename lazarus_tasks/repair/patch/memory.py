"""What is kept for the next time that a fault comes: its patch, or that none was found."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any

from lazarus_tasks import process
from lazarus_tasks.model.base import utcnow
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.changes import Change, Patch, content_of, diff
from lazarus_tasks.repair.patch.trial import Fix
from lazarus_tasks.repair.run.execution import Run, cut
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.settings.home import write_private

_GIVING_UP_LASTS = timedelta(days=7)


@dataclass(frozen=True)
class Known:
    fix: Fix
    # It had a trial that could reach the world, on files as they are now, so it needs no other.
    settled: bool


def remember(project: Project, fault: str, fix: Fix, *, settled: bool) -> Path:
    """Returns the patch as a diff, for people."""
    stem = journal.folder(project.settings, "patches") / fault
    record = {"explanation": fix.explanation, "settled": settled, "unproven": fix.unproven}
    if fix.run:
        streams = (fix.run.done.stdout[-256_000:], fix.run.done.stderr[-256_000:])
        patterns = project.settings.security.patterns
        record["output"] = [cut(redact(text, patterns), 6000) for text in streams]
    write_private(stem.with_suffix(".json"), json.dumps(record | to_json(fix.patch)).encode())
    write_private(stem.with_suffix(".diff"), diff(fix.patch).encode())
    return stem.with_suffix(".diff")


def recall(project: Project, fault: str) -> Known | None:
    """The patch that was made for this fault before, if it still fits the files."""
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
        run = Run(process.Finished(0, *record["output"]), "") if "output" in record else None
        fix = Fix(patch, run, str(record["explanation"]), record.get("unproven", ""))
        settled = bool(record.get("settled")) and patch == from_json(record)
        return Known(fix, settled) if patch else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def give_up(project: Project, failure: Failure, script: Path) -> None:
    """Note that the coding agent could not mend this fault in this code."""
    path = journal.folder(project.settings, "unmended") / failure.fault
    write_private(path, _state(project, failure, script))


def gave_up(project: Project, failure: Failure, script: Path) -> datetime | None:
    path = journal.location(project.settings) / "unmended" / failure.fault
    if content_of(path) != _state(project, failure, script):
        return None
    when = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return when if utcnow() - when < _GIVING_UP_LASTS else None


def _state(project: Project, failure: Failure, script: Path) -> bytes:
    """Changes with the code that failed, and with the configuration."""
    own = (frame.path for frame in failure.frames if frame.path.is_relative_to(project.root))
    digest = blake2b()
    for path in sorted({script, *own, project.settings.file or script}):
        digest.update(content_of(path) or b"")
    return digest.hexdigest().encode()


def to_json(patch: Patch) -> dict[str, Any]:
    return {"files": {c.name: [_encode(c.before), _encode(c.after)] for c in patch}}


def from_json(record: dict[str, Any]) -> Patch:
    return [
        Change(name, *(None if text is None else b64decode(text) for text in versions))
        for name, versions in record.get("files", {}).items()
    ]


def _encode(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()

"""A lock file whose owner has died."""

import os
import re
import shutil
from pathlib import Path

from lazarus_tasks.model.base import LazarusError, ulid
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.patch import mounts
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run import lock_files
from lazarus_tasks.repair.run.failure import words_in

_LOCKED_OUT = re.compile(
    r"(?i)(?<![a-z])(lock|pid ?file)|\.(pid|lck)\b|(already|still) running|another (instance|run)"
)
# The owner may be alive on another machine.
_SHARED = ("nfs", "cifs", "smb", "ceph", "fuse", "lustre", "9p", "virtiofs")


def in_the_way(session: Session) -> Path | None:
    """The one lock, older than this run, that the error or else the script names."""
    failure, script = session.failure, session.script
    if failure.is_certain or not _LOCKED_OUT.search(said := _last_words(session)):
        return None
    source = decode(content_of(script.source) or b"") if script.source else ""
    for text in (said, source.replace("=", " ")):
        paths = {
            Path(os.path.normpath(folder / word))
            for word in set(words_in(text))
            for folder in (script.cwd, script.path.parent)
        }
        started = session.report.started.timestamp()
        if found := [p for p in paths if lock_files.owner(p) and p.stat().st_mtime < started]:
            return found[0] if len(found) == 1 else None
    return None


def remove_stale_lock(session: Session) -> None:
    if not (path := in_the_way(session)):
        return
    name, pid = session.project.name_of(path), lock_files.owner(path)
    if obstacle := why_it_stays(session, path):
        session.cause = obstacle
        raise LazarusError(obstacle)
    kept = session.keep_in / f"{ulid()}-{path.name[-200:]}"
    shutil.move(path, kept)
    session.report.kept.append(str(kept))
    session.report.category = ErrorType.STALE_LOCK.value
    session.steps.append("remove_stale_lock")
    session.rerun("remove_stale_lock", f"removed {name}, whose process {pid} is dead")


def why_it_stays(session: Session, path: Path) -> str | None:
    name, pid = session.project.name_of(path), lock_files.owner(path)
    if lock_files.is_live(path):
        return f"{name} is held by a process that still runs (its owner is {pid}); wait for that"
    mounted = mounts.file_systems()
    kind = next((mounted[folder] for folder in path.resolve().parents if folder in mounted), "")
    stale = f"{name} was left by process {pid}, which is dead"
    if kind.startswith(_SHARED):
        return f"{stale} here, but may run on another machine; if it does not, remove the file"
    if session.bounds.protects(path) or session.project.matches(path, session.bounds.forbidden):
        return f"{stale}, but the file is protected or forbidden; remove it"
    if not session.consent.given:
        return f"{stale}; remove the file. It was not run again: {session.consent.lacking}"
    if not session.consent.to_newer_recoveries:
        return f"{stale}; remove the file, or let Lazarus do so with `defaults: 2` or --rerun"
    return None


def _last_words(session: Session) -> str:
    """A traceback quotes source lines, and a log may mention a lock that was no trouble."""
    failure = session.failure
    return (
        failure.line if failure.exception else "\n".join(failure.output.strip().splitlines()[-3:])
    )

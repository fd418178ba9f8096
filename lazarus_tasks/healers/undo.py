"""Snapshot, digest and rollback for actions that change one file."""

import difflib
import hashlib
from pathlib import Path
from typing import Any

from lazarus_tasks.healers.base import HealError, Job
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.files import Access, replace_keeping
from lazarus_tasks.settings.home import write_private

_LONGEST_COMPARED = 64 * 1024


def contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise HealError(f"{path} cannot be read: {error.strerror}", final=True) from None


def digest(path: Path) -> str:
    data = contents(path)
    return "missing" if data is None else hashlib.sha256(data).hexdigest()


def write(job: Job, path: Path, data: bytes, if_new: Access | None = None) -> Path | None:
    try:
        return replace_keeping(path, data, job.state_dir / "kept", if_new=if_new)
    except LazarusError as error:
        raise HealError(str(error)) from None


def snapshot(job: Job, path: Path) -> dict[str, Any]:
    data = contents(path)
    if data is not None:
        write_private(job.state_dir / "before" / job.attempt_id, data)
    return {"path": str(path), "copy": None if data is None else job.attempt_id}


def rollback(job: Job, path: Path) -> str:
    assert job.snapshot
    if job.snapshot["path"] != str(path):
        raise HealError(f"the target no longer covers {job.snapshot['path']}", final=True)
    if job.snapshot["copy"] is None:
        if (written := contents(path)) is not None:
            write_private(job.state_dir / "kept" / f"{job.attempt_id}-{path.name}", written)
            path.resolve().unlink()
        return f"{path} is absent again"
    copy = job.state_dir / "before" / Path(job.snapshot["copy"]).name
    if (before := contents(copy)) is None:
        raise HealError(f"the earlier copy {copy} has been removed", final=True)
    if before == contents(path):
        return f"{path} is as it was"
    write(job, path, before)
    return f"put back the earlier {path}"


def diff(path: Path, source: str, new: bytes) -> str:
    versions = (contents(path) or b"", new)
    if max(map(len, versions)) > _LONGEST_COMPARED:
        return f"{path} is too large to compare with {source}"
    old_lines, new_lines = (decode(version).splitlines() for version in versions)
    return "\n".join(difflib.unified_diff(old_lines, new_lines, str(path), source, lineterm=""))

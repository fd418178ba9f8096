"""A probe that has only just waited in vain, so that the check need not wait as long again.

It is kept in the target's folder, where nobody who can only report can write.
"""

import time
from contextlib import suppress
from pathlib import Path

from lazarus_tasks.healers import Reading

# A quicker probe is simply made again.
SLOW = 0.5
_FRESH = 0.25
_FILE = "failed-probe"


def note(state_dir: Path, evidence: str) -> None:
    with suppress(OSError):
        (state_dir / _FILE).write_text(evidence, encoding="utf-8", errors="replace")


def just_failed(state_dir: Path) -> Reading | None:
    try:
        evidence = (state_dir / _FILE).read_text(encoding="utf-8", errors="replace")
        age = time.time() - (state_dir / _FILE).stat().st_mtime
    except OSError:
        return None
    said = f"{evidence}, {age * 1000:.0f}ms ago"
    return Reading.present(said) if evidence and 0 <= age < _FRESH else None

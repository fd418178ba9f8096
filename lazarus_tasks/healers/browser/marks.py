"""When the browser was last found hung, renewed, or logged in unseen. Attempts share these."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

Mark = Literal["hung", "renewed", "unproven"]


def put(state_dir: Path, mark: Mark) -> None:
    with suppress(OSError):
        (state_dir / mark).write_text(repr(time.time()))


def clear(state_dir: Path, mark: Mark) -> None:
    with suppress(OSError):
        (state_dir / mark).unlink()


def put_since(state_dir: Path, mark: Mark, moment: float) -> bool:
    try:
        return moment < float((state_dir / mark).read_text()) <= time.time()
    except (OSError, ValueError):
        return False

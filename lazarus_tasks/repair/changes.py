"""A patch: the files that it changes, before and after."""

import difflib
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.text import decode
from lazarus_tasks.process import STOP_SIGNALS
from lazarus_tasks.repair.files import replace_keeping


@dataclass(frozen=True)
class Change:
    """`before` is None for a new file, and `after` for a deleted one."""

    name: str
    before: bytes | None
    after: bytes | None

    @property
    def old(self) -> str:
        return decode(self.before or b"")

    @property
    def new(self) -> str:
        return decode(self.after or b"")

    def reverse(self) -> "Change":
        return Change(self.name, self.after, self.before)


Patch = Sequence[Change]


def diff(patch: Patch) -> str:
    lines: list[str] = []
    for change in patch:
        old, new = (_lines(text) for text in (change.old, change.new))
        source = "/dev/null" if change.before is None else f"a/{change.name}"
        lines += difflib.unified_diff(old, new, source, f"b/{change.name}")
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + unended for line in lines)


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def put_in_place(patch: Patch, root: Path, keep_in: Path) -> list[Path]:
    """All of it or none, and only onto the files that it was made for. Returns the backups."""
    for change in patch:
        if content_of(root / change.name) != change.before:
            raise LazarusError(f"{change.name} was edited meanwhile, so it was left alone.")
    done: list[tuple[Change, Path | None]] = []
    with _uninterrupted():
        try:
            for change in patch:
                done.append((change, _write(change, root, keep_in)))
        except LazarusError:
            for change, _ in done:
                _write(change.reverse(), root, keep_in)
            raise
    return [kept for _, kept in done if kept]


def _write(change: Change, root: Path, keep_in: Path) -> Path | None:
    if change.after is None:
        (root / change.name).unlink()
        return None
    return replace_keeping(root / change.name, change.after, keep_in)


def _lines(text: str) -> list[str]:
    """Split as git does: a form feed ends no line."""
    *ended, rest = text.split("\n")
    return [f"{line}\n" for line in ended] + ([rest] if rest else [])


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {stop: signal.signal(stop, lambda n, _: held.append(n)) for stop in STOP_SIGNALS}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if held:
            signal.raise_signal(held[0])

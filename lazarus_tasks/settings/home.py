"""Where the configuration is, and the data directory in which `up` keeps its state."""

import fcntl
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from lazarus_tasks.model.base import LazarusError


def find_config(given: Path | None = None, or_in: Sequence[Path] = ()) -> Path | None:
    """The given file, else LAZARUS_CONFIG, else lazarus.yaml here or in a folder above."""
    if chosen := given or os.environ.get("LAZARUS_CONFIG"):
        return Path(chosen).expanduser().absolute()
    folders = (Path.cwd(), *Path.cwd().parents, *or_in)
    candidates = (folder / name for folder in folders for name in ("lazarus.yaml", "lazarus.yml"))
    return next((path for path in candidates if path.is_file()), None)


def write_private(path: Path, data: bytes) -> None:
    """Replace the file in one step, readable by its owner alone."""
    # `parents=True` would leave the upper folders, the data directory among them, open to all.
    for folder in reversed([parent for parent in path.parents if not parent.is_dir()]):
        folder.mkdir(exist_ok=True, mode=0o700)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, given: Path | None, config: Path | None) -> Self:
        default = (config.parent if config else Path.cwd()) / ".lazarus"
        return cls(Path(given or os.environ.get("LAZARUS_DATA_DIR") or default).absolute())

    def lock(self, folder: Path, if_taken: str) -> IO[str]:
        """A record lock, which forked children do not inherit: it ends with this very process."""
        try:
            for each in (self.path, folder):
                each.mkdir(parents=True, exist_ok=True, mode=0o700)
            if folder.name == ".lazarus":
                (folder / ".gitignore").write_text("*\n")
            lock = (folder / "lock").open("a")
        except OSError as error:
            raise LazarusError(
                f"Cannot use {self.path} ({error.strerror}). Choose another folder with --data-dir."
            ) from None
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise LazarusError(if_taken) from None
        return lock

    def state(self) -> dict[str, Any]:
        """The ports, passwords and addresses that `up` chose; empty if it never ran here."""
        try:
            state: dict[str, Any] = json.loads((self.path / "state.json").read_bytes())
        except FileNotFoundError:
            return {}
        return state

    def save_state(self, state: dict[str, Any]) -> None:
        write_private(self.path / "state.json", json.dumps(state, indent=2).encode())

    def target_dir(self, name: str) -> Path:
        """Shared by all instances of one declaration."""
        folder = self.path / "targets" / name.partition("/")[0]
        if not folder.is_dir():
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder

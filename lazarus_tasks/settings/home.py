"""The data directory: where `up` keeps its state, and where the command line finds the server."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


def write_private(path: Path, data: bytes) -> None:
    """Replace the file in one step, readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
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

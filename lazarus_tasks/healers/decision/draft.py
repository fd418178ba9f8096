"""The coding agent's patch for one action. It is made once, so what is shown is what is written."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lazarus_tasks.healers import undo
from lazarus_tasks.healers.base import HealError, Job
from lazarus_tasks.healers.decision import versions
from lazarus_tasks.healers.locks import locked
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.settings.home import write_private


class Draft:
    def __init__(self, job: Job, file: Path) -> None:
        self.job, self.file = job, file
        self.folder = job.state_dir / "drafts" / f"{job.incident_id}-{job.action_id}"

    @property
    def is_made(self) -> bool:
        return any((self.folder / result).exists() for result in ("patched", "problem"))

    def make(self, test: Sequence[str]) -> None:
        """A failure is kept too: the repair loop has retried, and each round costs money."""
        from lazarus_tasks.repair.agent.proposal import propose

        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with locked(self.folder):
            if self.is_made:
                return
            self._drop_old_ones()
            write_private(self.folder / "original", self.file.read_bytes())
            event = self.job.event
            try:
                patched = propose(
                    self.job.settings,
                    repo=versions.repository(self.file.parent),
                    file=self.file,
                    problem=f"{event.message}\n{event.stack_trace or ''}".strip(),
                    verify=[*test, str(self.file)],
                )
            except LazarusError as error:
                write_private(self.folder / "problem", str(error).encode(errors="replace"))
            else:
                write_private(self.folder / "patched", patched)

    def patched(self) -> bytes:
        if problem := undo.contents(self.folder / "problem"):
            raise HealError(problem.decode(), final=True)
        if undo.contents(self.file) != undo.contents(self.folder / "original"):
            raise HealError(f"{self.file.name} was edited after the patch was begun", final=True)
        return (self.folder / "patched").read_bytes()

    def _drop_old_ones(self) -> None:
        oldest = time.time() - self.job.settings.retention.history.total_seconds()
        for other in self.folder.parent.iterdir():
            with suppress(OSError):
                if other != self.folder and other.stat().st_mtime < oldest:
                    shutil.rmtree(other)

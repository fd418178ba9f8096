"""What a dead run leaves in the way of the next: stale files, and orphans on its port."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from lazarus_tasks.healers import logs, processes
from lazarus_tasks.healers.base import Job
from lazarus_tasks.healers.evidence import LOG_TAIL
from lazarus_tasks.healers.managers.base import ManagerError, last_lines
from lazarus_tasks.healers.starts import orphans, reasons, stale_files
from lazarus_tasks.healers.starts.boots import Boots
from lazarus_tasks.healers.starts.orphans import Proof

if TYPE_CHECKING:
    from lazarus_tasks.healers.restartable import Restartable

_LINES = 20


@dataclass(frozen=True)
class Leftovers:
    target: "Restartable"
    job: Job
    record: Path
    # What is known of a start that failed.
    failure: str = ""

    @cached_property
    def logged(self) -> str:
        """The last lines that its manager kept, and those of declared logs written lately."""
        target, texts = self.target, []
        lately = time.time() - (target.longest_boot() + target.timeout).total_seconds()
        with suppress(ManagerError):
            texts += [target.manager.logs(_LINES)] if target.manager else []
        for log in reversed(logs.matching(target.logs)):
            with suppress(OSError):
                if log.stat().st_mtime > lately:
                    texts.append(last_lines(logs.tail(log, LOG_TAIL), _LINES))
        return "\n".join(texts)

    @property
    def output(self) -> str:
        """It may say where to look, but only proof selects a process."""
        return f"{self.logged}\n{self.failure}"

    def orphans(self) -> list[psutil.Process]:
        if not self.target.ends_orphans:
            return []
        ports = self._ports()
        if not ports and not reasons.port_is_taken(self.output):
            return []
        return orphans.find(self._proofs, self.target.processes(self.job.state_dir), ports or None)

    def files(self) -> dict[Path, str | None]:
        """Each declared file that exists, with why it must stay."""
        programs = {run["program"] for run in orphans.runs(self.record)}
        there = filter(os.path.lexists, self.target.stale_files)
        return {file: stale_files.user_of(file, programs, self._proofs) for file in there}

    def can_be_cleared(self) -> bool:
        """After a failed start. A file that this very start wrote is not what stopped it."""
        restarted = time.time() - Boots(self.record).since_restart()
        stale = [file for file, user in self.files().items() if not user]
        return bool(self.orphans()) or any(f.lstat().st_mtime < restarted - 0.5 for f in stale)

    def clear(self, running: bool) -> list[str]:
        """Says what was done. While the target runs, its files are its own."""
        done = []
        if found := self.orphans():
            processes.stop(found, self.target.stop_within.total_seconds())
            pids = ", ".join(str(member.pid) for member in found)
            done.append(f"ended what an earlier run had left on its port (pid {pids})")
        files = {} if running else self.files()
        return done + [stale_files.set_aside(file) for file, user in files.items() if not user]

    def explain(self, failure: str) -> str:
        """The failure, with what is in the way and may not be removed, and the program's words."""
        said = [failure]
        said += [f"{file} stays, because {user}" for file, user in self.files().items() if user]
        if reasons.port_is_taken(self.output) and (held := orphans.holder_of(self._ports())):
            said.append(held)
        if (reason := reasons.reason(self.logged)) and reason not in failure:
            said.append(f"its last output: {reason}")
        return "; ".join(said)

    @cached_property
    def _proofs(self) -> list[Proof]:
        target, proofs = self.target, [orphans.of_an_earlier_run(self.record)]
        if target.start:
            proofs.append(orphans.started_by_lazarus(target.name, self.job.instance))
        if target.supervisor:
            proofs.append(orphans.left_by_supervisord(target.supervisor.program))
        return proofs

    def _ports(self) -> set[int]:
        return {port for _, port in self.target.addresses()} | reasons.taken_ports(self.output)

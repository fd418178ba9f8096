"""The rungs that are tried for a failed script, cheapest first."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.words import ErrorType
from lazarus_tasks.repair import code_rungs, fixed_rungs, journal, learning
from lazarus_tasks.repair.changes import put_in_place
from lazarus_tasks.repair.execution import Run
from lazarus_tasks.repair.guard import Halted, halt_if_damaged
from lazarus_tasks.repair.report import Report
from lazarus_tasks.repair.runner import Options, is_unrouted
from lazarus_tasks.repair.session import Session
from lazarus_tasks.settings.schema import Settings

# Each ends the report if it succeeds, and else may leave a newer failure for the next.
RUNGS = (
    fixed_rungs.mend_files,
    fixed_rungs.sanitise_stdin,
    fixed_rungs.accept_partial_output,
    fixed_rungs.retry_after_timeout,
    code_rungs.patch_python,
    code_rungs.patch_from_memory,
    fixed_rungs.retry,
    fixed_rungs.fall_back,
    code_rungs.ask_agent,
)


@dataclass(frozen=True)
class Ladder:
    session: Session

    @classmethod
    def begin(cls, settings: Settings, report: Report, options: Options) -> Self:
        return cls(Session.begin(settings, report, options))

    def climb(self, *, may_repair: bool) -> None:
        session, report = self.session, self.session.report
        if report.first.ok:
            self._record_default_route()
            return
        report.note(f"{report.script.name} {report.first.problem}")
        try:
            if not may_repair:
                raise LazarusError("correct its setupCommands")
            with self._alone():
                self._try_rungs()
            if report.outcome == "failed" and not report.message:
                reasons = "; ".join(dict.fromkeys(session.obstacles)) or "no recovery fits"
                report.end("waiting" if session.waiting else "failed", reasons)
        except Halted as halt:
            report.end("halted", str(halt))
        except (LazarusError, OSError) as error:
            report.end("failed", str(error))
        self._write_edge_case()

    def _try_rungs(self) -> None:
        session = self.session
        halt_if_damaged(session.project)
        for rung in RUNGS:
            if time.monotonic() >= session.deadline:
                raise LazarusError("the time for repair is used up; raise healing.totalTimeout")
            try:
                rung(session)
            except Halted:
                raise
            except LazarusError as error:
                session.obstacles.append(str(error).rstrip("."))
            if session.report.message:
                return
            session.stop_if_circling()

    def _record_default_route(self) -> None:
        session, report = self.session, self.session.report
        assert is_unrouted(session.settings, report.route)
        problem = f"no route for the task type {report.route!r}"
        report.failure = session.read(Run(replace(report.first.done, code=0), problem))
        report.category = ErrorType.ROUTING_FAILURE.value
        report.tried("default_route", "success", f"{problem}, so {report.script.name} took it")
        report.end("recovered", "the default handler took the task", "default_route")
        self._write_edge_case()

    def _write_edge_case(self) -> None:
        """A fix on a branch carries its page with it, so that the checkout stays as it is."""
        session, report = self.session, self.session.report
        if report.outcome not in ("recovered", "partial") or not report.strategy:
            return
        remedy = "\n".join(a.detail for a in report.attempts if a.strategy in report.strategy)
        try:
            if page := learning.edge_case(session.project, report, report.strategy, remedy):
                put_in_place([page], session.project.root, session.keep_in)
        except (LazarusError, OSError) as error:
            report.note(f"the edge case could not be written: {error}")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        name = learning.slug(str(self.session.script.path))
        with (journal.folder(self.session.settings, "locks") / name).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LazarusError("another repair of it is under way; wait for that") from None
            yield

"""The rungs that are tried for a failed script, cheapest first."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.changes import put_in_place
from lazarus_tasks.repair.delivery import edge_cases
from lazarus_tasks.repair.patch.guard import Halted, halt_if_damaged
from lazarus_tasks.repair.patch.trial import require_time
from lazarus_tasks.repair.recoveries import (
    code,
    fallbacks,
    folder,
    inputs,
    locks,
    packages,
    retries,
)
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Circling, stop_if_circling
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import slug
from lazarus_tasks.settings.schema import Settings

# Each ends the report if it succeeds, and else may leave a newer failure for the next.
RUNGS = (
    inputs.mend_files,
    inputs.sanitise_stdin,
    retries.accept_partial_output,
    retries.retry_after_timeout,
    packages.use_venv,
    packages.install_package,
    folder.change_folder,
    locks.remove_stale_lock,
    retries.back_off,
    code.offer_again,
    code.patch_python,
    code.patch_from_memory,
    retries.retry,
    fallbacks.fall_back,
    code.ask_agent,
)


def climb(settings: Settings, report: Report, options: Options, *, may_repair: bool) -> None:
    session = Session.begin(settings, report, options)
    try:
        if report.first.ok:
            _record_default_route(session)
        else:
            report.note(f"{report.script.name} {report.first.problem}")
            if not may_repair:
                raise LazarusError("correct its setupCommands")
            with _alone(session):
                _try_rungs(session)
    except Halted as halt:
        report.end("halted", str(halt))
    except (LazarusError, OSError) as error:
        report.circled = isinstance(error, Circling)
        report.end("failed", str(error))
    # A fix on a branch carries its page with it, so that the checkout stays as it is.
    if report.outcome in ("recovered", "partial", "fixed"):
        _write_edge_case(session)


def _try_rungs(session: Session) -> None:
    halt_if_damaged(session.project)
    for rung in RUNGS:
        require_time(session.deadline)
        try:
            rung(session)
        except (Halted, Circling):
            raise
        except LazarusError as error:
            session.obstacles.append(str(error).rstrip("."))
        if session.report.message:
            return
        stop_if_circling(session.chain)
    said = list(dict.fromkeys(session.obstacles))
    reasons = "; ".join(one for one in said if not any(one in o and one != o for o in said))
    session.report.end("waiting" if session.waiting else "failed", reasons)


def _record_default_route(session: Session) -> None:
    """The default handler passed, but that a task reached it is a fault."""
    report = session.report
    problem = f"no route for the task type {report.route!r}"
    report.failure = session.read(Run(replace(report.first.done, code=0), problem))
    report.category = ErrorType.ROUTING_FAILURE.value
    report.tried("default_route", "success", f"{problem}, so {report.script.name} took it")
    report.end("recovered", "the default handler took the task", "default_route")


def _write_edge_case(session: Session) -> None:
    report, strategy = session.report, session.report.strategy or ""
    helped = (each for each in report.attempts if each.strategy in strategy)
    remedy = "\n".join(each.detail for each in helped if each.verdict != "refused")
    try:
        if page := edge_cases.page_for(session.project, report, strategy, remedy):
            put_in_place([page], session.project.root, session.keep_in)
    except (LazarusError, OSError) as error:
        report.note(f"the edge case could not be written: {error}")


@contextmanager
def _alone(session: Session) -> Iterator[None]:
    name = slug(str(session.script.path))
    with (journal.folder(session.settings, "locks") / name).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LazarusError("another repair of it is under way; wait for that") from None
        yield

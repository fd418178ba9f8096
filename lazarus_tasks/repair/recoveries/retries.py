"""Running a script again as it is, where that can help."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from time import monotonic, sleep

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run import execution
from lazarus_tasks.repair.run.script import Script

_BACKOFF, _ONE_RETRY = (2.0, 4.0, 8.0, 16.0), (10.0,)
_SECONDS = re.compile(
    r"""(?i)(?:retry[-_ ]?after|(?:try again|retry) in)["':=, ]{0,4}"""
    r"(\d{1,9}(?:\.\d+)?) ?(ms|m|h)?"
)
_DATE = re.compile(r"""(?i)retry-after["':=, ]{1,4}(\w{3}, [\w :]{20} GMT)""")
_UNITS = {"ms": 0.001, "m": 60, "h": 3600, "": 1}


def is_usable(script: Script, run: execution.Run) -> bool:
    """Only the operator can say what unfinished output is good for."""
    entry = script.entry
    criteria = entry.partial_output or entry.success_criteria
    described = entry.partial_output is not None or criteria.describes_output
    usable = described and run.done.stdout.strip() and not execution.missed(criteria, run.done)
    return run.done.timed_out and bool(usable)


def accept_partial_output(session: Session) -> None:
    if is_usable(session.script, session.failure.run):
        session.report.tried("partial_output", "success", "its output so far meets the criteria")
        warning = "WARNING: the script did not finish, and its output is partial"
        session.report.end("partial", warning, session.strategies("partial_output"))


def retry_after_timeout(session: Session) -> None:
    if not session.failure.run.done.timed_out:
        return
    if not session.script.is_declared:
        session.cause = "it may only need more time; declare it with a `timeout`"
        raise LazarusError(session.cause)
    if not session.consent.given:
        return
    if session.script.entry.role == "agent":
        session.mark("unresponsive")
        session.rerun("respawn_agent", "started another agent, and sent it the task again")
    else:
        longer = session.script.timeout * 2
        session.rerun("retry_longer", f"ran it again with {longer:g}s", longer)
    if not session.report.message:
        accept_partial_output(session)


def back_off(session: Session) -> None:
    if not session.failure.is_transient:
        return
    if not session.consent.given:
        raise LazarusError(
            f"this error may pass, but it was not run again: {session.consent.lacking}"
        )
    for pause in pauses(session):
        wait = max(pause, asked_wait(session.failure.output, utcnow()))
        if monotonic() + wait > session.deadline:
            raise LazarusError(f"a wait of {wait:g}s is more than healing.totalTimeout has left")
        session.report.note(f"waiting {wait:g}s before running it again")
        sleep(wait)
        session.rerun("backoff", f"ran it again after {wait:g}s")
        if session.report.message or not session.failure.is_transient:
            return
    # One outage has many wordings, and their coming back is no circle.
    del session.chain[1:-1]
    if session.chain[0].fault == session.failure.fault:
        del session.chain[:-1]


def pauses(session: Session) -> tuple[float, ...]:
    if (chosen := session.settings.repair.backoff) is not None:
        return tuple(each.total_seconds() for each in chosen)
    return _BACKOFF if session.consent.to_newer_recoveries else _ONE_RETRY


def asked_wait(output: str, now: datetime) -> float:
    """The last `Retry-After` that the script printed, in seconds; 0 if there is none."""
    for text in _DATE.findall(output)[-1:]:
        with suppress(ValueError):
            return max(round((parsedate_to_datetime(text) - now).total_seconds(), 1), 0)
    found = _SECONDS.findall(output)
    return float(found[-1][0]) * _UNITS[found[-1][1].lower()] if found else 0


def retry(session: Session) -> None:
    """Once: after a crash that nothing explains, or when the script now passes in the sandbox.

    That also keeps a fault that comes and goes from being "fixed" by whatever patch comes next.
    """
    failure, consent = session.failure, session.consent
    settled = session.waiting or session.cause or session.report.last or consent.withdrawn
    if settled or failure.is_transient or failure.is_certain or failure.run.done.code is None:
        return
    if not (failure.is_unexplained and consent.given):
        if failure.beyond_code or not (session.unpatched and session.unpatched.ok):
            return
        if failure.is_bug:
            # It may pass only because the failed run has used up its input.
            session.cause = (
                "it now passes unchanged in a sandbox, so no patch could be proved; "
                "check whether the failed run left work half done"
            )
            raise LazarusError(session.cause)
        if not consent.given:
            session.cause = f"it passes unchanged in a sandbox; {consent.lacking}"
            raise LazarusError(session.cause)
    session.rerun("retry", "ran it again")

"""Prove a recovery with as few real effects as it takes, and none that were not agreed to."""

from lazarus_tasks.repair.changes import Patch, put_in_place
from lazarus_tasks.repair.patch.sandbox import Sandbox
from lazarus_tasks.repair.patch.trial import Isolation, Unproven, try_patch
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.execution import Run


def isolation(session: Session) -> Isolation:
    """Raises Unproven if there may be no trial."""
    consent, sandbox = session.consent, session.sandbox
    if isinstance(sandbox, Sandbox):
        # Where a real run follows, the network would only let a trial do its work a second time.
        network = consent.given and not session.applies_in_place
        return Isolation(sandbox, network, session.report.note)
    if not consent.given:
        raise Unproven(f"there is no sandbox ({sandbox}). {_to_prove(session)}")
    return Isolation(None, True, session.report.note)


def trial(session: Session, patch: Patch) -> Run:
    """Raises Refused or Unproven. A patch that only a real run could judge may now be in place."""
    session.bounds.check(patch)
    whole = session.consent.tries_script
    if not whole and not session.script.entry.verify:
        raise Unproven(f"{session.consent.withdrawn}. {_to_prove(session)}")
    chosen = isolation(session)
    if chosen.sandbox is None:
        session.report.note(f"WARNING: this trial has no sandbox ({session.sandbox})")
    run = try_patch(session.bounds, patch, chosen, lambda copy: session.check(copy, whole=whole))
    if not (doubt := _doubt(session, run, patched=bool(patch))):
        return run
    if session.consent.given and session.applies_in_place:
        session.report.note(f"only a real run can judge the patch, since {doubt}")
        return apply(session, patch)
    raise Unproven(f"{doubt}. {_to_prove(session)}")


def apply(session: Session, patch: Patch) -> Run:
    """Put the patch in place and run the script for real. It stays only if that passes."""
    report, root = session.report, session.project.root
    kept = put_in_place(patch, root, session.keep_in)
    run = None
    try:
        run = session.check()
    finally:
        if run is None or not run.ok:
            put_in_place([change.reverse() for change in patch], root, session.keep_in)
    if run.ok:
        report.applied, report.applied_in = patch, root
        report.kept += map(str, kept)
    return run


def after_mending(session: Session, strategy: str, detail: str) -> None:
    """Ends the report if what was mended in place has helped. Raises Unproven."""
    if session.consent.given:
        session.rerun(strategy, detail)
    elif session.record(strategy, detail, trial(session, ())):
        session.report.end(
            "fixed", f"{in_trial(session)}. {not_run(session)}", session.strategies(strategy)
        )


def in_trial(session: Session) -> str:
    where = "a sandbox" if isinstance(session.sandbox, Sandbox) else "a scratch copy"
    return f"in {where}, {session.passed(whole=session.consent.tries_script)}"


def not_run(session: Session) -> str:
    why = session.consent.withdrawn or "--rerun was not given"
    return f"The job was not run again, since {why}, so its work is still to do"


def _doubt(session: Session, run: Run, *, patched: bool) -> str:
    """Why this failure may be the trial's own, and say nothing about the fix."""
    if run.ok:
        return ""
    now = session.read(run)
    if now.fault == session.failure.fault or now.is_certain:
        return ""
    if run.denied:
        return run.denied
    if now.is_transient:
        return f"the trial could not reach what it needs ({now.summary})"
    before = session.unpatched if patched else None
    if before and not before.ok and session.read(before).fault == now.fault:
        return f"a trial stops before it gets to the fault ({now.summary})"
    return ""


def _to_prove(session: Session) -> str:
    consent = session.consent
    if consent.withdrawn:
        return "A `verify` command that passes in a sandbox, with no network, would prove it"
    flag = "--apply" if consent.given else "--rerun"
    return f"To prove it by running the script again, side effects included, pass {flag}"

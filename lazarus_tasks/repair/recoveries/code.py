"""The recoveries that change code. Each patch has its trial, then delivered."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt, spending
from lazarus_tasks.repair.agent.loop import AgentLoop, NoFix, Try
from lazarus_tasks.repair.changes import put_in_place
from lazarus_tasks.repair.delivery.pull_request import Delivery
from lazarus_tasks.repair.patch import memory
from lazarus_tasks.repair.patch.guard import Refused
from lazarus_tasks.repair.patch.trial import Fix, Unproven, verdict_on
from lazarus_tasks.repair.recoveries import proving, python
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.failure import Circling

_MOST_PYTHON_EDITS = 8


def patch_python(session: Session) -> None:
    """One edit may uncover the next error, so they add up until the script passes."""
    if session.cause:
        return
    failure, done = session.failure, list[python.Suggestion]()
    while len(done) < _MOST_PYTHON_EDITS:
        earlier = done[-1].patch if done else ()
        step = None
        for step in python.suggest(failure, session.project, session.script.cwd, earlier):
            if _waits(session):
                return
            steps = [*done, step]
            fix = Fix(step.patch, None, "\n".join(each.explanation for each in steps))
            strategy = "+".join(each.strategy for each in steps)
            if not (run := _try(session, fix, strategy, step.explanation)):
                return
            failure = session.read(run)
            # Only this error says that `int` was wrong where `float` may be right.
            if "invalid literal for int" not in failure.line:
                break
        if step is None:
            return
        done.append(step)


def offer_again(session: Session) -> None:
    """While a fix waits for review, each further trial of it would repeat the script's effects."""
    known = memory.recall(session.project, session.failure.fault)
    if known and known.settled and not session.applies_in_place and not _waits(session):
        session.bounds.check(known.fix.patch)
        verdict = "success" if known.fix.run else "unverified"
        session.report.tried("remembered_patch", verdict, "the patch has had its trial already")
        _deliver(session, known.fix, "remembered_patch", settled=True)


def patch_from_memory(session: Session) -> None:
    known = memory.recall(session.project, session.failure.fault)
    if known and not session.cause and not _waits(session):
        _try(session, known.fix, "remembered_patch", "the patch that was made for this before")


def ask_agent(session: Session) -> None:
    if session.cause:
        raise LazarusError(session.cause)
    session.consent.require_changes()
    if _waits(session):
        return
    try:
        require_agent(session)
    except LazarusError as error:
        raise LazarusError(f"the coding agent was not called: {error}") from None
    script, report = session.script, session.report

    def on_try(done: Try) -> None:
        detail = done.explanation if done.verdict in ("success", "unverified") else ""
        report.tried("coding_agent", done.verdict, detail or done.detail, done.cost)

    loop = AgentLoop(
        session.bounds,
        script.source,
        partial(proving.trial, session),
        session.read,
        session.deadline,
        notes=(script.entry.description, script.entry.custom_prompt),
        on_try=on_try,
        on_start=session.options.on_start,
    )
    report.note("asking the coding agent")
    most = session.options.max_attempts or session.settings.healing.max_attempts
    if session.failure.category is ErrorType.MISSING_DEPENDENCY:
        # One look tells a misspelt name from something that must be installed.
        most = session.options.max_attempts or 1
    try:
        fix = loop.mend(session.failure, facts(session), most)
    except (NoFix, Circling):
        memory.give_up(session.project, session.failure, script.path)
        raise
    _deliver(session, fix, "coding_agent")


def require_agent(session: Session) -> None:
    """Raises LazarusError that says why asking would be of no use, or is not allowed."""
    if cause := session.failure.beyond_code:
        raise LazarusError(f"the cause is {cause}, which no patch can mend")
    if session.failure.run.done.code == os.EX_TEMPFAIL:
        raise LazarusError("its exit code says that the failure is temporary")
    if unset := session.script.unset_variables:
        raise LazarusError(f"set {', '.join(unset)} in the environment")
    done = session.failure.run.done
    if session.cause or (done.code is None and not done.timed_out):
        raise LazarusError(session.cause or f"the script {done.problem}")
    if not (session.script.source or session.project.in_git or session.settings.file):
        # Else whatever folder the command was typed in would be sent to a model, and edited.
        raise LazarusError("the command names no script, and this folder is no project")
    agent.program(session.settings)
    when = memory.gave_up(session.project, session.failure, session.script.path)
    if when and not session.options.max_attempts:
        raise LazarusError(
            f"it found no fix for this on {when:%Y-%m-%d}, and the code is the same; "
            "to ask again, pass --max-attempts"
        )
    spending.left(session.settings, utcnow().date())


def facts(session: Session) -> dict[str, Any]:
    script = session.script
    return {
        "command": script.command,
        "workingDirectory": session.project.name_of(script.cwd),
        "input": session.report.stdin.decode(errors="replace"),
        "successCriteria": session.report.expected(),
        "verifyCommand": script.entry.verify,
        "run": prompt.facts_of(session.failure.run),
    }


def _delivery(session: Session) -> Delivery:
    return Delivery(session.project, session.report, session.failure.fault, session.options.publish)


def _waits(session: Session) -> bool:
    """GitHub is asked once a fault."""
    fault = session.failure.fault
    if fault not in session.looked_up and not session.applies_in_place:
        session.looked_up.add(fault)
        if words := _delivery(session).waiting():
            session.waiting = True
            session.obstacles.append(words)
    return session.waiting


def _try(session: Session, fix: Fix, strategy: str, what: str) -> Run | None:
    """Delivers the fix unless its trial speaks against it. Returns the run, if that failed."""
    report, last = session.report, strategy.rpartition("+")[2]
    try:
        run = proving.trial(session, fix.patch)
    except Refused as refusal:
        report.tried(last, "refused", f"{what}: {refusal}")
        return None
    except Unproven as doubt:
        report.tried(last, "unverified", what)
        _deliver(session, replace(fix, run=None, unproven=str(doubt)), strategy)
        return None
    now = None if run.ok else session.read(run)
    report.tried(last, verdict_on(now, session.failure), f"{what}; {now.summary}" if now else what)
    if now is None:
        _deliver(session, replace(fix, run=run, unproven=""), strategy)
    return run if now else None


def _deliver(session: Session, fix: Fix, strategy: str, *, settled: bool = False) -> None:
    report = session.report
    settled = settled or (session.consent.given and not session.applies_in_place)
    saved = memory.remember(session.project, session.failure.fault, fix, settled=settled)
    report.patch_file, strategy = str(saved), session.strategies(strategy)
    if fix.run is None:
        words = f"the patch in {saved} is not verified, since {fix.unproven}"
        report.end("unverified", words, strategy)
    elif not session.consent.to_changes:
        words = f"{proving.in_trial(session)} with the patch in {saved}. {proving.not_run(session)}"
        advice = "Apply it yourself; Lazarus would need a `verify` command or `defaults: 2`"
        report.end("proposed", f"{words}. {advice}", strategy)
    elif session.applies_in_place:
        _apply(session, fix, strategy)
    else:
        _propose(session, fix, strategy)


def _propose(session: Session, fix: Fix, strategy: str) -> None:
    assert fix.run
    report, options, proof = session.report, session.options, proving.in_trial(session)
    if options.heal and options.on_output and session.consent.given:
        options.on_output(1, fix.run.done.stdout.encode())
    try:
        where = _delivery(session).deliver(fix, strategy, f"{proof.capitalize()}.")
    except LazarusError as error:
        kept = (
            f"on the local branch {report.branch}" if report.branch else f"as {report.patch_file}"
        )
        advice = f"It is kept {kept}, and --apply puts it in place"
        report.end("failed", f"a fix was verified, but not delivered: {error}. {advice}", strategy)
    else:
        unchanged = "Your checkout is unchanged, and the job's work is not done"
        words = f"{proof}. The fix {where}. {unchanged}; --apply would put the fix in place"
        report.end("proposed", words, strategy)


def _apply(session: Session, fix: Fix, strategy: str) -> None:
    """A trial does none of the job's work, so with consent the script now runs for real."""
    report, root, consent = session.report, session.project.root, session.consent
    if not consent.given:
        report.kept += map(str, put_in_place(fix.patch, root, session.keep_in))
        report.applied, report.applied_in = fix.patch, root
    elif not report.applied and not (run := proving.apply(session, fix.patch)).ok:
        raise LazarusError(f"the fix failed in place, and was undone: {session.read(run).summary}")
    backups = f" (backup: {', '.join(report.kept)})" if report.kept else ""
    patched = f"patched {', '.join(change.name for change in fix.patch)}{backups}"
    if consent.given:
        report.end("recovered", f"{patched}, and {session.passed()}", strategy)
    else:
        words = f"{patched}, and {proving.in_trial(session)}. {proving.not_run(session)}"
        report.end("fixed", words, strategy)

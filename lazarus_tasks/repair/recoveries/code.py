"""The recoveries that change code. Each patch is proved in a scratch copy, then delivered."""

from typing import Any

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt, spending
from lazarus_tasks.repair.agent.loop import AgentLoop, Try
from lazarus_tasks.repair.changes import Patch, put_in_place
from lazarus_tasks.repair.delivery.pull_request import Delivery
from lazarus_tasks.repair.patch import memory
from lazarus_tasks.repair.patch.guard import Refused
from lazarus_tasks.repair.patch.trial import Fix, try_patch, verdict_on
from lazarus_tasks.repair.recoveries import python
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.execution import Run

_MOST_PYTHON_EDITS = 8


def patch_python(session: Session) -> None:
    """One edit may uncover the next error, so they add up until the script passes."""
    failure, done = session.failure, list[python.Suggestion]()
    while len(done) < _MOST_PYTHON_EDITS:
        earlier = done[-1].patch if done else ()
        step = None
        for step in python.suggest(failure, session.project, session.script.cwd, earlier):
            if _waits(session):
                return
            run = _try(session, step.strategy, step.patch, step.explanation)
            if run is None:
                return
            if run.ok:
                steps = [*done, step]
                fix = Fix(step.patch, run, "\n".join(each.explanation for each in steps))
                _deliver(session, fix, "+".join(each.strategy for each in steps))
                return
            failure = session.read(run)
            # Only this error says that `int` was wrong where `float` may be right.
            if "invalid literal for int" not in failure.line:
                break
        if step is None:
            return
        done.append(step)


def patch_from_memory(session: Session) -> None:
    known = memory.recall(session.project, session.failure.fault)
    if known and not _waits(session):
        run = _try(session, "remembered_patch", known.patch, "the patch that was verified before")
        if run and run.ok:
            _deliver(session, Fix(known.patch, run, known.explanation), "remembered_patch")


def ask_agent(session: Session) -> None:
    session.require_proof()
    if _waits(session):
        return
    try:
        require_agent(session)
    except LazarusError as error:
        raise LazarusError(f"the coding agent was not called: {error}") from None
    script, report = session.script, session.report

    def on_try(done: Try) -> None:
        detail = done.explanation if done.verdict == "success" else ""
        report.tried("coding_agent", done.verdict, detail or done.detail, done.cost)

    loop = AgentLoop(
        session.bounds,
        script.path,
        session.check,
        session.read,
        session.deadline,
        notes=(script.entry.description, script.entry.custom_prompt),
        on_try=on_try,
        on_start=session.options.on_start,
    )
    report.note("asking the coding agent")
    most = session.options.max_attempts or session.settings.healing.max_attempts
    _deliver(session, loop.mend(session.failure, facts(session), most), "coding_agent")


def require_agent(session: Session) -> None:
    """Raises LazarusError that says why asking would be of no use, or is not allowed."""
    if cause := session.failure.beyond_code:
        raise LazarusError(f"the cause is {cause}, which no patch can mend")
    if unset := session.script.unset_variables:
        raise LazarusError(f"set {', '.join(unset)} in the environment")
    done = session.failure.run.done
    if session.bad_input or (done.code is None and not done.timed_out):
        raise LazarusError(session.bad_input or f"the script {done.problem}")
    agent.program(session.settings)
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


def applies_in_place(session: Session) -> bool:
    return session.options.apply or session.script.entry.apply or not session.project.in_git


def _delivery(session: Session) -> Delivery:
    return Delivery(session.project, session.report, session.failure.fault, session.options.publish)


def _waits(session: Session) -> bool:
    """GitHub is asked once a fault."""
    fault = session.failure.fault
    if fault not in session.looked_up and not applies_in_place(session):
        session.looked_up.add(fault)
        if words := _delivery(session).waiting():
            session.waiting = True
            session.obstacles.append(words)
    return session.waiting


def _try(session: Session, strategy: str, patch: Patch, what: str) -> Run | None:
    session.require_proof()
    try:
        run = try_patch(session.bounds, patch, session.check)
    except Refused as refusal:
        session.report.tried(strategy, "refused", f"{what}: {refusal}")
        return None
    now = None if run.ok else session.read(run)
    detail = f"{what}; {now.summary}" if now else what
    session.report.tried(strategy, verdict_on(now, session.failure), detail)
    return run


def _deliver(session: Session, fix: Fix, strategy: str) -> None:
    report, project = session.report, session.project
    saved = memory.remember(project, session.failure.fault, fix.patch, fix.explanation)
    strategy = session.strategies(strategy)
    report.last = fix.run
    if applies_in_place(session):
        _apply(session, fix, strategy)
        return
    if session.options.on_output and not session.why_no_rerun:
        session.options.on_output(1, fix.run.done.stdout.encode())
    try:
        where = _delivery(session).deliver(fix, strategy, f"In a scratch copy, {session.proof}.")
    except LazarusError as error:
        kept = f"on the local branch {report.branch}" if report.branch else f"as {saved}"
        advice = f"It is kept {kept}, and --apply puts it in place"
        report.end("failed", f"a fix was verified, but not delivered: {error}. {advice}", strategy)
    else:
        unchanged = "Your checkout is unchanged; --apply would put the fix in place"
        words = f"in a scratch copy, {session.proof}. The fix {where}. {unchanged}"
        report.end("proposed", words, strategy)


def _apply(session: Session, fix: Fix, strategy: str) -> None:
    """What the script wrote in the copy is gone, so it runs once more, where it belongs."""
    report, root = session.report, session.project.root
    kept = put_in_place(fix.patch, root, session.keep_in)
    report.kept += map(str, kept)
    run = None
    try:
        run = session.check()
    finally:
        if run is None or not run.ok:
            put_in_place([change.reverse() for change in fix.patch], root, session.keep_in)
    if not run.ok:
        raise LazarusError(f"the fix failed in place, and was undone: {session.read(run).summary}")
    report.applied, report.applied_in, report.last = fix.patch, root, run
    names = ", ".join(change.name for change in fix.patch)
    backups = f" (backup: {', '.join(map(str, kept))})" if kept else ""
    report.end("recovered", f"patched {names}{backups}, and {session.proof}", strategy)

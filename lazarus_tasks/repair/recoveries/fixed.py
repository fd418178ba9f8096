"""The recoveries that change no code and need no model."""

from collections.abc import Iterator
from dataclasses import replace

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.files import Access, replace_keeping
from lazarus_tasks.repair.patch.guard import halt_if_damaged
from lazarus_tasks.repair.recoveries import data
from lazarus_tasks.repair.recoveries.sanitise import sanitise
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run import execution
from lazarus_tasks.repair.run.script import Script, declared
from lazarus_tasks.repair.validity import problem_with
from lazarus_tasks.settings.scripts import DEFAULT_ROUTE


def mend_files(session: Session) -> None:
    """Declared files are broken by the operator's own word, so they stay mended come what may."""
    mends = []
    for mend in data.declared_mends(session.script, session.bounds):
        if mend.strategy:
            mends.append(mend)
        else:
            session.report.note(f"{describe(session, mend)}, and nothing can stand in for it")
    if mends:
        session.require_proof()
        said = [_put(session, mend) for mend in mends]
        strategies = list(dict.fromkeys(mend.strategy for mend in mends))
        session.steps += strategies
        session.report.category = mends[0].category.value
        session.mark("recovering")
        session.prove("+".join(strategies), "; ".join(said))
    _restore_undeclared(session)


def describe(session: Session, mend: data.Mend) -> str:
    return f"{session.project.name_of(mend.path)} {mend.problem}"


def _restore_undeclared(session: Session) -> None:
    seen = set()
    while not session.report.message:
        mend = data.json_from_backup(session.script, session.failure, session.bounds)
        if mend is None or mend.path in seen:
            return
        session.require_proof()
        seen.add(mend.path)
        before, was = session.failure.run.done.stderr, content_of(mend.path) or b""
        session.prove(mend.strategy, _put(session, mend))
        if session.report.message or session.failure.run.done.stderr != before:
            session.steps.append(mend.strategy)
        elif content_of(mend.path) == mend.content:
            replace_keeping(mend.path, was, session.keep_in)
            session.report.note(f"that did not help, so {mend.path.name} is back as it was")


def _put(session: Session, mend: data.Mend) -> str:
    report, name = session.report, session.project.name_of(mend.path)
    # A copy may be private or executable, and what is made from it should be too.
    access = Access.of(mend.source) if mend.source else None
    kept = replace_keeping(mend.path, mend.content, session.keep_in, if_new=access)
    said = f"{describe(session, mend)}: {mend.remedy}"
    if kept:
        report.kept.append(str(kept))
        report.note(f"the old {name} is kept as {kept}")
    if mend.strategy == "initialise_empty":
        report.data_lost.append(f"{name} {mend.problem}, and has no good backup; see {kept}")
        report.note(f"CRITICAL: data was lost: {report.data_lost[-1]}")
    return said


def sanitise_stdin(session: Session) -> None:
    schema = session.script.entry.input_schema
    if schema is None or session.why_no_rerun or not session.stdin:
        return
    if not (problem := problem_with(session.stdin, "json", schema)):
        return
    session.report.category = ErrorType.INVALID_INPUT.value
    if not (cleaned := sanitise(session.stdin, "json", schema)):
        session.bad_input = f"its input {problem}"
        return
    session.stdin = cleaned[0]
    session.steps.append("sanitise_input")
    session.prove("sanitise_input", f"sanitised its input ({data.listing(cleaned[1])})")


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
    if not session.failure.run.done.timed_out or session.why_no_rerun:
        return
    if session.script.entry.role == "agent":
        session.mark("unresponsive")
        session.prove("respawn_agent", "started another agent, and sent it the task again")
    else:
        longer = session.script.timeout * 2
        session.prove("retry_longer", f"ran it again with {longer:g}s", longer)
    if not session.report.message:
        accept_partial_output(session)


def retry(session: Session) -> None:
    """Also keeps a fault that comes and goes from being "fixed" by whatever patch comes next."""
    ran_again = len(session.chain) == 1 and session.report.attempts
    hopeless = session.waiting or session.bad_input or session.why_no_rerun
    if session.failure.may_be_transient and not ran_again and not hopeless:
        session.prove("retry", "ran it again")


def fall_back(session: Session) -> None:
    if session.why_no_rerun:
        return
    report = session.report
    for other in fallbacks(session):
        report.note(f"WARNING: falling back to {other.name}")
        run = session.execute(other, session.environment, None, shown=True)
        halt_if_damaged(session.project)
        if run.ok:
            report.tried("fallback", "success", f"{other.name} stood in")
            report.last = run
            words = f"{other.name} stood in, and {session.script.name} itself still fails"
            report.end("recovered", words, session.strategies("fallback"))
            return
        verdict = "timeout" if run.done.timed_out else "different_error"
        report.tried("fallback", verdict, f"{other.name}: {session.read(run).summary}")


def fallbacks(session: Session) -> Iterator[Script]:
    """Its own, then theirs, each once; and last, for a routed task, the default handler."""
    settings, script = session.settings, session.script
    names = [script.name, *script.entry.fallbacks]
    default = settings.routes.get(DEFAULT_ROUTE) if session.options.route else None
    seen = {script.name}
    while names or default:
        if not names:
            names, default = [default or ""], None
        if (name := names.pop(0)) not in seen and (entry := settings.script_named(name)):
            seen.add(name)
            names += entry.fallbacks
            other = declared(settings, entry, () if entry.args else script.args)
            yield other if entry.working_dir else replace(other, cwd=script.cwd)

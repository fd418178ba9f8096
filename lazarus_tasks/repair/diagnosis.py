"""Look without touching: run the script in a scratch copy, and say what a repair would do."""

from collections.abc import Iterator

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt
from lazarus_tasks.repair.agent.workspace import workspace_of
from lazarus_tasks.repair.patch import memory, scratch
from lazarus_tasks.repair.patch.guard import halt_if_damaged
from lazarus_tasks.repair.recoveries import code, data, fixed, python
from lazarus_tasks.repair.recoveries.session import Session, project_of
from lazarus_tasks.repair.run import execution
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.repair.validity import problem_with
from lazarus_tasks.settings.schema import Settings


def examine(settings: Settings, script: Script, options: Options) -> Session | None:
    """None if the script passes."""
    with scratch.copy_of(project_of(settings, script)) as copy:
        run = execution.execute(
            copy.script(script),
            env=copy.environment(execution.environment(repairing=True)),
            stdin=None,
            on_start=options.on_start,
            on_output=options.on_output,
        )
        run = copy.as_if_in_place(run)
    report = Report(script, run, utcnow(), settings.security.patterns, options.on_note)
    return None if run.ok else Session.begin(settings, report, options)


def plan(session: Session) -> Iterator[str]:
    """The steps that fit this failure, in the ladder's order. A repair stops at one that works."""
    script, failure = session.script, session.failure
    try:
        halt_if_damaged(session.project)
        if fixed.is_usable(script, failure.run):
            yield "accept its partial output, with a warning"
            return
        session.require_proof()
    except LazarusError as error:
        yield f"stop: {error}"
        return
    mends = data.declared_mends(script, session.bounds)
    for mend in mends or filter(None, [data.json_from_backup(script, failure, session.bounds)]):
        yield f"{mend.strategy or 'nothing can stand in'}: {fixed.describe(session, mend)}"
    schema, given = script.entry.input_schema, session.stdin
    if schema is not None and given and (problem := problem_with(given, "json", schema)):
        yield f"sanitise_input: its input {problem}"
    rerun = not session.why_no_rerun
    if rerun and failure.run.done.timed_out:
        yield "respawn_agent" if script.entry.role == "agent" else "retry_longer: twice the time"
    if step := next(python.suggest(failure, session.project, script.cwd), None):
        yield f"{step.strategy}: {step.explanation}"
    if memory.recall(session.project, failure.fault):
        yield "remembered_patch: the patch that was verified before"
    if rerun and failure.may_be_transient:
        yield "retry: run it once more"
    for other in fixed.fallbacks(session) if rerun else ():
        yield f"fallback: {other.name}"
    try:
        code.require_agent(session)
        how = "put in place" if code.applies_in_place(session) else "put on a branch"
        yield f"coding_agent: a verified fix would be {how}"
    except LazarusError as error:
        yield f"no coding agent: {error}"


def opinion(session: Session) -> str | None:
    """What the coding agent makes of it, with no tool but reading. None if it may not be asked."""
    try:
        halt_if_damaged(session.project)
        code.require_agent(session)
    except LazarusError:
        return None
    script, settings = session.script, session.settings
    notes = (script.entry.description, script.entry.custom_prompt)
    facts = code.facts(session)
    text = prompt.build(prompt.EXPLAIN, session.bounds, script.path, facts, notes)
    with workspace_of(session.project, script.path) as workspace:
        answer = agent.ask(
            settings,
            text,
            workspace.root,
            timeout=settings.healing.timeout_per_attempt.total_seconds(),
            read_only=True,
            on_start=session.options.on_start,
        )
    return answer.explanation or f"(no answer: {answer.error or 'it said nothing'})"

"""Look without touching: run the script in a sandbox, and say what a repair would do."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.repair.agent import command as agent
from lazarus_tasks.repair.agent import prompt
from lazarus_tasks.repair.agent.workspace import workspace_of
from lazarus_tasks.repair.patch import memory, scratch
from lazarus_tasks.repair.patch.guard import Bounds, halt_if_damaged
from lazarus_tasks.repair.patch.sandbox import NoSandbox, Sandbox
from lazarus_tasks.repair.patch.trial import Isolation, try_patch
from lazarus_tasks.repair.recoveries import (
    code,
    data,
    fallbacks,
    folder,
    inputs,
    locks,
    packages,
    python,
    retries,
)
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run import execution
from lazarus_tasks.repair.run.consent import Consent
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.repair.run.secrets import masking_values
from lazarus_tasks.repair.validity import problem_with
from lazarus_tasks.settings.schema import Settings


def examine(settings: Settings, script: Script, options: Options) -> Session | None:
    """None if the script passes. Raises LazarusError if it may not be run."""
    consent, sandbox = Consent(settings, script, options, replayable=True), None
    try:
        sandbox = Sandbox.find(settings)
    except NoSandbox as error:
        if not consent.given:
            advice = (
                consent.withdrawn or "`lazarus diagnose --rerun` runs it, side effects included"
            )
            raise LazarusError(
                f"{script.name} was not run, since there is no sandbox ({error}); {advice}."
            ) from None
        options.on_note(f"WARNING: this trial has no sandbox ({error})")

    def job(copy: scratch.Copy) -> execution.Run:
        return execution.execute(
            copy.script(script),
            env=copy.environment(execution.environment(repairing=True)),
            stdin=None,
            prefix=copy.prefix,
            on_start=options.on_start,
            on_output=options.on_output,
        )

    settings = masking_values(settings, script, options.env)
    isolation = Isolation(sandbox, consent.given, options.on_note)
    run = try_patch(Bounds(Project.of(settings, script)), (), isolation, job)
    report = Report(script, run, utcnow(), settings.security.patterns, options.on_note)
    # The plan is that of a real run.
    return None if run.ok else Session.begin(settings, report, replace(options, dry_run=False))


def plan(session: Session) -> Iterator[str]:
    """The steps that fit this failure, in the ladder's order. A repair stops at one that works."""
    script, failure = session.script, session.failure
    try:
        halt_if_damaged(session.project)
        if retries.is_usable(script, failure.run):
            yield "accept its partial output, with a warning"
            return
        session.consent.require_changes()
    except LazarusError as error:
        yield f"stop: {error}"
        return
    mends = data.declared_mends(script, session.bounds)
    for mend in mends or filter(None, [data.json_from_backup(script, failure, session.bounds)]):
        yield f"{mend.strategy or 'nothing can stand in'}: {inputs.describe(session, mend)}"
    schema, given = script.entry.input_schema, session.stdin
    if schema is not None and given and (problem := problem_with(given, "json", schema)):
        yield f"sanitise_input: its input {problem}"
    rerun = session.consent.given
    if rerun and script.is_declared and failure.run.done.timed_out:
        yield "respawn_agent" if script.entry.role == "agent" else "retry_longer: twice the time"
    if cause := list(_surroundings(session)):
        yield from cause
        return
    if failure.is_transient:
        waits = ", ".join(f"{pause:g}s" for pause in retries.pauses(session))
        yield (
            f"backoff: run it again after {waits}"
            if rerun
            else f"no retry: {session.consent.lacking}"
        )
    if step := next(python.suggest(failure, session.project, script.cwd), None):
        yield f"{step.strategy}: {step.explanation}"
    if memory.recall(session.project, failure.fault):
        yield "remembered_patch: the patch that was made for this before"
    if rerun and failure.is_unexplained and not failure.is_transient:
        yield "retry: run it once more"
    for other in fallbacks.chain_of(session) if rerun else ():
        yield f"fallback: {other.name}"
    try:
        code.require_agent(session)
        how = "put in place" if session.applies_in_place else "put on a branch"
        yield f"coding_agent: a verified fix would be {how}"
    except LazarusError as error:
        yield f"no coding agent: {error}"


def _surroundings(session: Session) -> Iterator[str]:
    if venv := packages.unused_venv(session):
        yield f"use_venv: start it in {venv}"
    if install := packages.required(session):
        how = "run" if session.settings.repair.install_packages else "ask you to run"
        yield f"install_package: {how} `{shlex.join(install.command)}`"
    if place := folder.right_folder(session):
        yield f"working_directory: it expects to be started in {place}"
    if lock := locks.in_the_way(session):
        stays = locks.why_it_stays(session, lock)
        yield f"stop: {stays}" if stays else f"remove_stale_lock: the owner of {lock} is dead"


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
    text = prompt.build(prompt.EXPLAIN, session.bounds, script.source, facts, notes)
    with workspace_of(session.project, script.source) as workspace:
        answer = agent.ask(
            settings,
            text,
            workspace.root,
            timeout=settings.healing.timeout_per_attempt.total_seconds(),
            read_only=True,
            on_start=session.options.on_start,
        )
    return answer.explanation or f"(no answer: {answer.error or 'it said nothing'})"

"""Run a script, recover it if it fails, and keep the record.

A script that passes must cost next to nothing, so the ladder is imported only after a failure.
"""

import os

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError, ulid, utcnow
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair import journal
from lazarus_tasks.repair.run import execution
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings


def inside_a_repair() -> bool:
    return bool(os.environ.get(execution.REPAIRING))


def run(settings: Settings, script: Script, options: Options) -> Report:
    started = utcnow()
    env = execution.environment(repairing=options.by_pipeline) | options.env
    if not script.cwd.is_dir():
        raise LazarusError(f"{script.cwd} is no folder; correct the workingDir of {script.name}.")
    unprepared = _set_up(script, env, options)
    first = unprepared or execution.execute(
        script,
        env=env,
        stdin=b"" if options.by_pipeline else None,
        on_start=options.on_start,
        on_output=options.on_output,
    )
    needs_repair = not first.ok or (options.route and options.route not in settings.routes)
    if needs_repair:
        from lazarus_tasks.repair.run.secrets import masking_values

        settings = masking_values(settings, script, options.env)
    patterns = settings.security.patterns
    report = Report(script, first, started, patterns, options.on_note, route=options.route)
    report.by_pipeline, report.wants_fix = options.by_pipeline, options.heal
    if inside_a_repair() and not options.by_pipeline:
        report.end("passed" if first.ok else "failed", "")
        return report
    try:
        if needs_repair:
            from lazarus_tasks.repair.ladder import climb

            climb(settings, report, options, may_repair=unprepared is None)
    except KeyboardInterrupt:
        report.end("failed", "the repair was interrupted")
        raise
    finally:
        _keep_record(settings, report)
    if report.failure and not options.by_pipeline:
        from lazarus_tasks.repair.announce import announce

        announce(settings, report)
    return report


def record_no_route(settings: Settings, task: str) -> journal.Entry:
    """Journal a task that nothing can take, and return the entry."""
    summary = redact(f"no route for the task type {task!r}", settings.security.patterns)
    entry: journal.Entry = {
        "id": ulid(),
        "timestamp": utcnow().isoformat(),
        **dict.fromkeys(("script", "script_path", "component"), "routes"),
        **dict.fromkeys(("success", "recovery_attempted", "recovery_success"), False),
        **dict.fromkeys(("category", "error_type"), "routing_failure"),
        **dict.fromkeys(("attempts_count", "duration", "duration_ms"), 0),
        **dict.fromkeys(("pr_url", "recovery_strategy")),
        "service": "navigation",
        "outcome": "failed",
        "error_summary": summary,
        "message": "add it, or a `default`, under `routes`",
        "attempts": [],
    }
    journal.write(settings, entry)
    return entry


def _set_up(script: Script, env: dict[str, str], options: Options) -> Run | None:
    """The first setup command that fails. Their output is shown only then."""
    for line in script.entry.setup_commands:
        done = process.run(
            ["sh", "-c", line],
            timeout=max(script.timeout, 600),
            cwd=script.cwd,
            env=env,
            on_start=options.on_start,
        )
        if not done.ok:
            if options.on_output:
                options.on_output(2, (done.stdout + done.stderr).encode())
            return Run(done, f"was not started: the setup command `{line}` {done.summary()}")
    return None


def _keep_record(settings: Settings, report: Report) -> None:
    """A record that cannot be kept must not fail the script."""
    try:
        journal.write(settings, report.record)
        if report.script.entry.role == "agent":
            from lazarus_tasks.repair.run import registry

            stood_in = (report.strategy or "").endswith("fallback")
            well = report.ran_well and not stood_in
            registry.mark(settings, report.script.name, "active" if well else "failed")
    except (OSError, LazarusError) as error:
        report.note(f"this run could not be recorded: {error}")

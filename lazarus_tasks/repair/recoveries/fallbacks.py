"""Other scripts that stand in for one that fails."""

from collections.abc import Iterator
from dataclasses import replace

from lazarus_tasks.repair.patch.guard import halt_if_damaged
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.script import Script, declared
from lazarus_tasks.settings.scripts import DEFAULT_ROUTE


def fall_back(session: Session) -> None:
    if not session.consent.given:
        return
    report = session.report
    for other in chain_of(session):
        report.note(f"WARNING: falling back to {other.name}")
        run = session.execute(other, session.environment, None)
        halt_if_damaged(session.project)
        if run.ok:
            report.tried("fallback", "success", f"{other.name} stood in")
            report.last = run
            words = f"{other.name} stood in, and {session.script.name} itself still fails"
            report.end("recovered", words, session.strategies("fallback"))
            return
        verdict = "timeout" if run.done.timed_out else "different_error"
        report.tried("fallback", verdict, f"{other.name}: {session.read(run).summary}")


def chain_of(session: Session) -> Iterator[Script]:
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

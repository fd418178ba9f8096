"""Pass a `lazarus run` on to the log file and to the server, where there is one."""

import json
import logging
import os
from functools import partial
from typing import Any

from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.run.options import Options
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings


def to_log(settings: Settings, report: Report) -> None:
    """One line a run. The terminal belongs to the script, so only `logging.file` gets it."""
    if not settings.logging.file:
        return
    from lazarus_tasks.settings import logs

    clean = partial(redact, patterns=report.patterns)
    try:
        logs.set_up(settings.logging.model_copy(update={"console": False}), "run", clean)
    except OSError as error:
        report.note(f"this run could not be logged: {error}")
        return
    if report.data_lost or report.circled or report.outcome == "halted":
        level = logging.CRITICAL
    elif report.failure:
        level = logging.WARNING if report.ran_well or report.success else logging.ERROR
    else:
        level = logging.INFO
    said = ": ".join(filter(None, (report.script.name, report.outcome, report.message)))
    logging.getLogger("lazarus.run").log(level, said, extra={"facts": {"run": report.record}})


def to_server(settings: Settings, report: Report, options: Options) -> None:
    """A run that ended well is a signal, never an error, so it cannot start a second repair."""
    given = os.environ.get("LAZARUS_URL", "").strip().rstrip("/")
    state = {} if given else Home.find(None, settings.file).state()
    if not (url := given or state.get("url")):
        return
    # Loading httpx would cost a passing script a quarter of a second.
    from lazarus_tasks.client._http import Server

    server = Server(url, os.environ.get("LAZARUS_INGEST_TOKEN") or state.get("operatorToken", ""))
    entry = report.record
    name = report.script.name
    context = {"runId": report.id, "outcome": report.outcome, "strategy": report.strategy}
    about: dict[str, Any] = {
        "component": name,
        "fingerprint": f"lazarus run {name}",
        "context": context,
    }
    events: list[dict[str, Any]] = [
        {"component": name, "type": "data_loss", "severity": "CRITICAL", "message": loss}
        for loss in redact(report.data_lost, report.patterns)
    ]
    if not report.ran_well:
        paid = any(attempt.strategy == "coding_agent" for attempt in report.attempts)
        tried = paid or report.outcome != "failed" or bool(report.strategy)
        tried = tried or options.rerun is False
        events.append(
            about
            | {
                "id": report.id,
                "type": "script_failure",
                "message": f"{entry['error_summary']} ({report.message})",
                "stackTrace": entry["stack_trace"],
                "context": context | {"repairTried": tried, "prUrl": report.pr_url},
            }
        )
    signals = [about | {"type": kind} for kind in ("HEARTBEAT", "RECOVERED") if report.ran_well]
    for path, items in (("/ingest", events), ("/signals", signals)):
        if items and not (reply := server.ask("POST", path, json.dumps(items).encode(), 2)).ok:
            # A server that `up` once ran here may simply be off.
            if given or report.failure:
                report.note(f"this run was not reported to {url}: {reply.problem}")
            return

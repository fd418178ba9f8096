"""Tell the configured channels how a repair ended."""

from typing import Any

from lazarus_tasks.model.base import ulid, utcnow
from lazarus_tasks.model.enums import NoticeKind
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify.channels import tell
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.settings.schema import Settings

_ENDINGS = {
    "recovered": "was recovered",
    "partial": "gave partial output",
    "fixed": "was fixed, and must be run again",
    "unverified": "has a fix that is not verified",
    "proposed": "has a verified fix to review",
    "waiting": "still fails",
    "failed": "could not be recovered",
    "halted": "failed, and repair is halted",
}


def announce(settings: Settings, report: Report) -> None:
    entry = report.record
    title = f"{report.script.name} {_ENDINGS[report.outcome]}"
    body = "\n".join([entry["error_summary"], *report.notes[1:], report.message])
    data = {
        "success": report.success,
        "script": str(report.script.path),
        "result": {
            key: entry[key]
            for key in ("outcome", "attempts_count", "duration", "pr_url", "recovery_strategy")
        }
        | {"error_message": None if report.success else report.message},
        "execution": {
            "exit_code": entry["exit_code"],
            "duration": round(report.first.done.seconds, 3),
            "stderr": entry["stack_trace"][-4000:],
        },
        "attempts": [
            {"attempt_number": number, "status": attempt["verdict"], **attempt}
            for number, attempt in enumerate(entry["attempts"], 1)
        ],
    }
    _send(settings, report, NoticeKind.HEALING_COMPLETE, title, body, data)
    raise_alarms(settings, report)


def raise_alarms(settings: Settings, report: Report) -> None:
    """What pages, however the repair ended."""
    data = {"script": str(report.script.path), "severity": "CRITICAL"}
    if report.outcome == "halted":
        title = f"A protected file is damaged, and {report.script.name} fails"
        _send(settings, report, NoticeKind.EMERGENCY, title, report.message, data)
    if report.data_lost:
        title = f"CRITICAL: {report.script.name} lost data"
        _send(settings, report, NoticeKind.ESCALATED, title, "\n".join(report.data_lost), data)


def _send(
    settings: Settings,
    report: Report,
    kind: NoticeKind,
    title: str,
    body: str,
    data: dict[str, Any],
) -> None:
    notice = Notice(
        id=ulid(), kind=kind, at=utcnow(), title=title, body=body, link=report.pr_url, data=data
    )
    for failure in tell(settings, notice):
        report.note(f"a notice was not delivered: {failure}")

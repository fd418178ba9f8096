"""A run as Markdown, for a CI job's summary page."""

from pathlib import Path

from lazarus_tasks.notify.text import code_block, markdown_line
from lazarus_tasks.repair.run.report import Report


def append_to(path: Path, report: Report) -> None:
    parts = [f"### {markdown_line(report.script.name)}: {report.outcome}"]
    if report.failure:
        work = "was done" if report.ran_well else "was **not** done"
        steps = (f"{each.strategy}: {each.verdict}: {each.detail}" for each in report.attempts)
        parts += [
            f"The job's work {work}, and the exit code is {report.exit_status}.",
            code_block("\n".join([report.failure.summary, *steps, report.message])),
        ]
    if report.pr_url:
        parts.append(f"Review the fix: <{report.pr_url}>")
    try:
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write("\n\n".join(parts) + "\n\n")
    except OSError as error:
        report.note(f"the summary could not be written to {path}: {error.strerror}")

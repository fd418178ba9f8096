"""The words of a commit and its pull request."""

from dataclasses import dataclass

import re2

from lazarus_tasks.notify.text import code_block, defused, fit, markdown_line, one_line
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.patch.trial import Fix
from lazarus_tasks.repair.run.execution import Run, cut
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report

_FIELD = re2.compile(r"\{(\w+)\}")
# GitHub closes the issue that follows one of these words, and skips checks on request.
_COMMANDS = re2.compile(r"(?i)#\d|/issues/\d|\[(skip|no|ci|actions) \w+\]")


@dataclass(frozen=True)
class Wording:
    commit: str
    title: str
    body: str


def compose(project: Project, report: Report, fix: Fix, proof: str) -> Wording:
    assert report.failure and fix.run
    settings = project.settings

    def safe(text: str) -> str:
        local = redact(text.replace(f"{project.root}/", ""), settings.security.patterns)
        return str(_COMMANDS.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", defused(local)))

    def shown(run: Run) -> str:
        streams = (run.done.stdout[-256_000:], run.done.stderr[-256_000:])
        output = [cut(safe(text), 6000) for text in streams if text.strip()]
        return code_block("\n".join([*output, f"({safe(run.problem) or 'passed'})"]))

    summary, explanation = safe(report.failure.summary), safe(fix.explanation)
    files, tries = safe(", ".join(change.name for change in fix.patch)), str(len(report.attempts))
    values = {
        "script_name": safe(report.script.name),
        "script_path": safe(project.name_of(report.script.path)),
        "status": "verified",
        "duration": f"{report.seconds:.1f}",
        "files_changed": files,
        "verification_result": proof,
        **dict.fromkeys(("attempts", "attempt_count"), tries),
        **dict.fromkeys(("error_summary", "error_message", "original_error"), summary),
        **dict.fromkeys(("changes_summary", "healing_summary", "claude_explanation"), explanation),
    }
    git = settings.git
    attempts = (f"{each.strategy}: {each.verdict}: {each.detail}" for each in report.attempts)
    body = [
        _fill(git.pr_body_template, {key: markdown_line(text) for key, text in values.items()})
        or f"{markdown_line(values['script_path'])} failed, and this change mends it.",
        f"## The fix\n\n{code_block(explanation or files)}",
        f"## Before\n\n{shown(report.first)}",
        f"## After\n\n{markdown_line(proof)}\n\n{shown(fix.run)}",
        f"## Tried\n\n{code_block(safe(chr(10).join(attempts)))}",
    ]
    return Wording(
        commit=_fill(git.commit_message_template, values),
        title=fit(one_line(_fill(git.pr_title_template, values)), 120),
        body=fit("\n\n".join(body), 65_000),
    )


def _fill(template: str, values: dict[str, str]) -> str:
    """A name that is not known stays as written."""
    return str(_FIELD.sub(lambda found: values.get(found[1], found[0]), template))

"""What a recovery leaves for next time: the verified patch, and a page about the edge case."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import re2

from lazarus_tasks.notify.text import code_block, markdown_line
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.changes import Change, Patch, content_of, diff
from lazarus_tasks.repair.project import Project
from lazarus_tasks.repair.report import Report
from lazarus_tasks.settings.home import write_private

_LESSONS = {
    "create_default_file": "Create the file when the project is set up, or cope without it.",
    "sanitise_input": "Have whatever writes this input check it against the schema.",
    "restore_backup": "Write the file under another name, then rename it into place.",
    "initialise_empty": "Keep a `.bak` copy, and write the file by renaming a new one into place.",
    "restore_template": "Check the file's syntax before each change to it is deployed.",
    "partial_output": "Find what holds the script up after its output is complete.",
    "retry_longer": "Raise the script's `timeout`, or find what slows it down.",
    "respawn_agent": "Give each call that the agent waits for a time limit.",
    "retry": "Find the step that fails now and then, and retry only that.",
    "fallback": "Mend the script itself: its fallback only stood in.",
    "default_route": "Add the task type under `routes`.",
}


@dataclass(frozen=True)
class Known:
    patch: Patch
    explanation: str


def slug(name: str) -> str:
    return str(re2.sub(r"[^A-Za-z0-9_]+", "-", name)).strip("-")[-50:] or "script"


def remember(project: Project, fault: str, patch: Patch, explanation: str) -> Path:
    """Returns the patch as a diff, for people."""
    stem = journal.folder(project.settings, "patches") / fault
    record = {"explanation": explanation, **to_json(patch)}
    write_private(stem.with_suffix(".json"), json.dumps(record).encode())
    write_private(stem.with_suffix(".diff"), diff(patch).encode())
    return stem.with_suffix(".diff")


def recall(project: Project, fault: str) -> Known | None:
    """The patch that mended this fault before, if it still fits the files."""
    path = project.settings.folder / journal.FOLDER / "patches" / f"{fault}.json"
    patch = []
    try:
        record = json.loads(path.read_bytes())
        for change in from_json(record):
            name, before, after = change.name, change.before, change.after
            now = content_of(project.root / name)
            if now != before:
                after = now and git.carry_over(before or b"", after or b"", now)
            if not after:
                return None
            patch += [Change(name, now, after)] if after != now else []
        return Known(patch, str(record["explanation"])) if patch else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def edge_case(project: Project, report: Report, strategy: str, remedy: str) -> Change | None:
    """The page about this fault, unless the project has it already."""
    assert report.failure
    settings, failure = project.settings, report.failure
    base = settings.folder.resolve() if settings.file else project.root
    path = base / settings.repair.edge_cases / f"{slug(report.script.name)}-{failure.fault}.md"
    if path.exists():
        return None
    lessons = [_LESSONS[part] for part in strategy.split("+") if part in _LESSONS]
    remedy = redact(remedy.replace(f"{project.root}/", ""), settings.security.patterns)
    page = [
        f"# {markdown_line(report.script.name)}: {report.category or failure.category.value}",
        f"First recovered on {report.started:%Y-%m-%d}, by `{strategy}`.",
        f"## Symptom\n\n{code_block(failure.summary)}",
        f"## Recovery\n\n{code_block(remedy)}",
        f"## To prevent it\n\n{' '.join(lessons) or 'Add a test that runs the mended code.'}",
    ]
    return Change(project.name_of(path.resolve()), None, "\n\n".join(page).encode() + b"\n")


def to_json(patch: Patch) -> dict[str, Any]:
    return {"files": {c.name: [_encode(c.before), _encode(c.after)] for c in patch}}


def from_json(record: dict[str, Any]) -> Patch:
    return [
        Change(name, *(None if text is None else b64decode(text) for text in versions))
        for name, versions in record.get("files", {}).items()
    ]


def _encode(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()

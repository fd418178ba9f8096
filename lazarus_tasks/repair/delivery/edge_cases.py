"""The page that a recovery leaves about its fault."""

from lazarus_tasks.notify.text import code_block, markdown_line
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.repair.changes import Change
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import slug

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
    "backoff": "Retry the call that fails inside the script, so that nothing else is repeated.",
    "use_venv": "Start the script with its virtual environment's python, or declare `interpreter`.",
    "install_package": "Install the project's requirements when it is deployed.",
    "working_directory": "Start the script in its own folder, or declare `workingDir`.",
    "remove_stale_lock": "Lock with `flock`, which ends with the process that holds it.",
    "fallback": "Mend the script itself: its fallback only stood in.",
    "default_route": "Add the task type under `routes`.",
}


def page_for(project: Project, report: Report, strategy: str, remedy: str) -> Change | None:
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

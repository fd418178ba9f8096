"""A sound script that was started in the wrong folder."""

import os
from dataclasses import replace
from pathlib import Path

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.repair.recoveries.session import Session
from lazarus_tasks.repair.run.failure import words_in


def right_folder(session: Session) -> Path | None:
    """The script's own folder, or one above it in the project, that has what it did not find."""
    script, root = session.script, session.project.root
    missing = session.failure.category is ErrorType.MISSING_FILE
    movable = script.source and not (script.program and "-m" in script.args)
    if not missing or not movable or script.entry.working_dir:
        return None
    words = (word.removeprefix(f"{script.cwd}/") for word in words_in(session.failure.line))
    wanted = [Path(word) for word in words if not word.startswith("/")]
    # A file that is to be written needs only its folder.
    wanted += [path.parent for path in wanted if path.parent.name]
    wanted = [path for path in wanted if not os.path.lexists(script.cwd / path)]
    for folder in script.path.parents:
        found = (folder / path for path in wanted if os.path.lexists(folder / path))
        if folder.is_relative_to(root) and any(path != script.path for path in found):
            return folder
    return None


def change_folder(session: Session) -> None:
    if not (folder := right_folder(session)):
        return
    script = session.script
    if not session.consent.given:
        session.cause = f"it expects to be started in {folder}; start it there"
        raise LazarusError(f"{session.cause}. It was not run again: {session.consent.lacking}")
    # An argument that names a file here must go on naming that file.
    args = (str(script.cwd / a) if a and os.path.isfile(script.cwd / a) else a for a in script.args)  # noqa: PTH113
    session.script = replace(script, cwd=folder, args=tuple(args))
    session.steps.append("working_directory")
    session.rerun("working_directory", f"started it in {folder}, which has the file")

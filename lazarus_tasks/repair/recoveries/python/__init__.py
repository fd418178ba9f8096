"""Patches for Python errors to which exactly one answer fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks.repair.changes import Change, Patch
from lazarus_tasks.repair.recoveries.python import conversions, imports, paths
from lazarus_tasks.repair.recoveries.python.source import Source
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.project import Project


@dataclass(frozen=True)
class Suggestion:
    strategy: str
    explanation: str
    # The earlier patch and this edit together.
    patch: Patch


def suggest(
    failure: Failure, project: Project, cwd: Path, earlier: Patch = ()
) -> Iterator[Suggestion]:
    """More than one only where a number is wanted: `int`, then `float`."""
    if failure.exception not in ("NameError", "FileNotFoundError", "TypeError"):
        return
    patched = {change.name: change for change in earlier}
    own = set(project.files())
    places: list[tuple[Source, int]] = []
    raised_here = False
    for frame in failure.frames:
        path = (cwd / frame.path).resolve()
        change = patched.get(project.name_of(path))
        content = change.after if change else path.read_bytes() if path in own else None
        source = Source.read(path, content) if content else None
        raised_here = source is not None
        places += [(source, frame.line)] if source else []
    if failure.exception == "FileNotFoundError":
        strategy, edits = "correct_path", paths.correct(failure.line, places, project, cwd)
    elif not raised_here:
        return
    elif failure.exception == "NameError":
        strategy, edits = "add_import", imports.add(failure.line, places[-1][0], project)
    else:
        strategy, edits = "convert_type", conversions.convert(failure.line, *places[-1])
    for edit in edits:
        name = project.name_of(edit.path)
        before = patched[name].before if name in patched else edit.path.read_bytes()
        patch = [*(c for c in earlier if c.name != name), Change(name, before, edit.content)]
        yield Suggestion(strategy, f"{edit.what} in {name}", patch)

"""Whether a script failed before it had begun its work."""

import ast

from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.recoveries.python.source import Source
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.script import Script


def stopped_in_imports(failure: Failure, script: Script) -> bool:
    """Nothing ran but its docstring and imports of libraries. Its own modules could do anything."""
    frames = [frame for frame in failure.frames if not str(frame.path).startswith("<")]
    if len(frames) != 1 or (script.cwd / frames[0].path).resolve() != script.path:
        return False
    source = Source.read(script.path, content_of(script.path) or b"")
    package = script.path.with_name("__init__.py")
    if source is None or (script.program and (content_of(package) or b"").strip()):
        return False

    def is_library(name: str) -> bool:
        top = name.partition(".")[0]
        places = (f / each for f in (script.path.parent, script.cwd) for each in (top, f"{top}.py"))
        return not any(place.exists() for place in places)

    def is_inert(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Import):
            return all(is_library(alias.name) for alias in statement.names)
        if isinstance(statement, ast.ImportFrom):
            return not statement.level and is_library(statement.module or "")
        return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)

    return all(is_inert(each) for each in source.tree.body if each.lineno <= frames[0].line)

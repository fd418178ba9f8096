"""The files that a script needs: which are missing or broken, and what can stand in."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lazarus_tasks import process
from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.changes import content_of
from lazarus_tasks.repair.patch.guard import Bounds
from lazarus_tasks.repair.recoveries.sanitise import dump, sanitise
from lazarus_tasks.repair.run.failure import Failure
from lazarus_tasks.repair.run.script import Script, interpreter_of, language_of
from lazarus_tasks.repair.validity import FORMATS, problem_with
from lazarus_tasks.settings.scripts import DeclaredFile

_SYNTAX_CHECKS = {
    "python": ["-c", "import sys; compile(open(sys.argv[1], 'rb').read(), 'file', 'exec')"],
    "shell": ["-n"],
    "node": ["--check"],
}


@dataclass(frozen=True)
class Mend:
    path: Path
    category: ErrorType
    # Words that follow the file's name.
    problem: str
    # Empty if nothing can stand in.
    strategy: str = ""
    remedy: str = ""
    content: bytes = b""
    # The backup or template that the content comes from.
    source: Path | None = None


def declared_mends(script: Script, bounds: Bounds) -> list[Mend]:
    project = bounds.project
    protected = project.settings.repair.protected
    files = (f for f in script.entry.files if not project.matches(f.path.resolve(), protected))
    return [mend for file in files if (mend := _examine(file, script))]


def json_from_backup(script: Script, failure: Failure, bounds: Bounds) -> Mend | None:
    """Needs no declaration: the one corrupt JSON file, with a good `.bak`, that the script uses."""
    if failure.category is not ErrorType.DATA_CORRUPTION:
        return None
    given = [(script.cwd / word).resolve() for word in script.args if len(word) < 255]
    found = {path for path in (*bounds.project.files(), *given) if path.suffix == ".json"}
    mends = [
        mend
        for path in sorted(found)
        if any(backup.is_file() for backup in _backups(path))
        and not (bounds.protects(path) or bounds.project.matches(path, bounds.forbidden))
        and path.is_file()
        and problem_with(path.read_bytes(), "jsonc", None)
        and (mend := _examine(DeclaredFile(path=path), script))
        and mend.strategy
    ]
    callers = {script.path, *(frame.path for frame in failure.frames)}
    sources = [content_of(path) or b"" for path in callers if path.is_file()]
    clues = " ".join([failure.run.done.stderr, *script.args, *map(decode, sources)])
    named = [mend for mend in mends if mend.path.name in clues]
    return (named or mends)[0] if len(named or mends) == 1 else None


def _examine(file: DeclaredFile, script: Script) -> Mend | None:
    form = file.format or FORMATS.get(file.path.suffix.lower(), "text")
    content = _read(file.path)
    if content is None:
        category, problem = ErrorType.MISSING_FILE, "is missing"
    elif flaw := _flaw(file.path, content, form, script):
        category, problem = ErrorType.DATA_CORRUPTION, flaw
    elif flaw := _misfit(content, form, file):
        category, problem = ErrorType.INVALID_INPUT, flaw
    else:
        return None
    for strategy, remedy, stand_in, source in _stand_ins(file, form, category, content, script):
        if not _misfit(stand_in, form, file):
            return Mend(file.path, category, problem, strategy, remedy, stand_in, source)
    return Mend(file.path, category, problem)


def _stand_ins(
    file: DeclaredFile, form: str, category: ErrorType, content: bytes | None, script: Script
) -> Iterator[tuple[str, str, bytes, Path | None]]:
    """Whatever loses least comes first."""
    if category is ErrorType.MISSING_FILE and file.default is not None:
        yield "create_default_file", "created it from its default", _spelt(file.default, form), None
    schema = file.json_schema if category is ErrorType.INVALID_INPUT else None
    if content and schema is not None and (cleaned := sanitise(content, form, schema)):
        yield "sanitise_input", f"sanitised it ({listing(cleaned[1])})", cleaned[0], None
    copies = [("restore_backup", path) for path in _backups(file.path)]
    # Invalid input is still the newest input; an older copy would only be stale.
    copies = [] if category is ErrorType.INVALID_INPUT else copies
    copies += [("restore_template", file.template)] if file.template else []
    for strategy, path in copies:
        if (copy := _read(path)) is not None and not _flaw(path, copy, form, script, file.path):
            # A copy that was saved on Windows has a mark or an encoding that JSON readers refuse.
            copy = decode(copy).removesuffix("\x1a").encode() if form == "json" else copy
            yield strategy, f"restored it from {path.name}", copy, path
    if category is ErrorType.DATA_CORRUPTION and file.empty is not None:
        yield "initialise_empty", "emptied it", _spelt(file.empty, form), None


def listing(changes: list[str]) -> str:
    more = f", and {len(changes) - 5} more" if len(changes) > 5 else ""
    return ", ".join(changes[:5]) + more


def _backups(path: Path) -> list[Path]:
    return [path.with_name(f"{path.name}.bak"), path.with_suffix(".bak")]


def _spelt(value: object, form: str) -> bytes:
    return value.encode() if isinstance(value, str) else dump(value, form)


def _read(path: Path) -> bytes | None:
    try:
        return content_of(path)
    except OSError as error:
        raise LazarusError(f"{path} cannot be read ({error.strerror}); check it.") from None


def _misfit(content: bytes, form: str, file: DeclaredFile) -> str | None:
    return None if form == "text" else problem_with(content, form, file.json_schema)


def _flaw(
    path: Path, content: bytes, form: str, script: Script, stands_for: Path | None = None
) -> str | None:
    if form != "text":
        return problem_with(content, form, None)
    real = stands_for or path
    language = language_of(real, content)
    if language == "other":
        return None
    if not content.strip() or b"\0" in content:
        return "holds binary data" if content.strip() else "is empty"
    # The script's own interpreter knows which syntax is valid; ours may be older.
    same = language == script.language
    interpreter = script.interpreter if same else interpreter_of(real, language)
    if language == "node" and stands_for:
        return None  # Node tells a module from a script by a name that a template lacks.
    done = process.run([*interpreter, *_SYNTAX_CHECKS[language], str(path)], timeout=30)
    broken = not done.ok and "syntax" in done.stderr.lower().replace("indentation", "syntax")
    return "has a syntax error" if broken or "unexpected EOF" in done.stderr else None

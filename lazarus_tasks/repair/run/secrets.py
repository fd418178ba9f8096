"""Secrets that are known by their value, because `.env` or the environment holds them."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

import re2
from dotenv.parser import parse_stream

from lazarus_tasks.model.text import decode
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.script import Script
from lazarus_tasks.settings.schema import Settings

_FILES = (".env", ".env.*", "*.env", ".envrc")
_SAMPLES = (".example", ".sample", ".template", ".dist")
_SECRET_NAME = re.compile(r"(?i)secret|token|pass|credential|(^|_)(pin|auth|salt)$|.pwd$|key$")
# Set by shells, terminals and CI services, and of use in an error.
_PUBLIC_NAMES = (
    *("*PATH", "HOME", "PWD", "OLDPWD", "USER", "LOGNAME", "SHELL", "HOSTNAME", "TZ", "_"),
    *("LANG*", "LC_*", "*TERM*", "XDG_*", "EDITOR", "VISUAL", "PAGER", "*_VERSION"),
    *(
        "GITHUB_*",
        "GH_HOST",
        "GH_REPO",
        "RUNNER_*",
        "CI_JOB_NAME",
        "CI_PROJECT_*",
        "CI_COMMIT_*",
        "npm_*",
    ),
)
_PLAIN_WORDS = re.compile(
    r"(?i)true|false|none|null|enabled|disabled|default|production|development|staging|testing"
    r"|localhost|127\.0\.0\.1|0\.0\.0\.0|warning|critical|verbose"
)
_LOGIN = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_SHORTEST_SECRET, _SHORTEST_IN_FILE, _SHORTEST, _LONGEST = 4, 6, 8, 4096


def masking_values(settings: Settings, script: Script, env: Mapping[str, str]) -> Settings:
    """Settings whose redaction patterns also cover the values that this script can know."""
    root = Project.of(settings, script).root
    above = (folder for folder in script.path.parents if folder.is_relative_to(root))
    found = [(*pair, _SHORTEST) for pair in (*os.environ.items(), *env.items())]
    for folder in {script.cwd, settings.folder, root, *above}:
        found += [(*pair, _SHORTEST_IN_FILE) for pair in _from_files(folder)]
    shown = settings.security.safe_env_vars or ()
    values = {
        value
        for name, whole, shortest in found
        if name not in shown
        for value in _secret_parts(name, whole.strip(), shortest, script)
    }
    if not values:
        return settings
    spellings = sorted({each for value in values for each in _spellings(value)}, key=len)
    patterns = [*settings.security.additional_patterns, "|".join(map(_exactly, spellings[::-1]))]
    security = settings.security.model_copy(update={"additional_patterns": patterns})
    return settings.model_copy(update={"security": security})


def _from_files(folder: Path) -> Iterator[tuple[str, str]]:
    for path in {path for pattern in _FILES for path in folder.glob(pattern)}:
        with suppress(OSError):
            if path.is_file() and path.suffix not in _SAMPLES:
                for line in parse_stream(StringIO(decode(path.read_bytes()))):
                    if line.key and line.value:
                        yield line.key, line.value


def _secret_parts(name: str, value: str, shortest: int, script: Script) -> Iterator[str]:
    """A name need not say that it holds a secret, so only what is plainly harmless is spared."""
    if name == "OLDPWD" or _PLAIN_WORDS.fullmatch(value):
        return
    if value.startswith("/") and os.path.exists(value):  # noqa: PTH110
        return
    for password in _LOGIN.findall(value):
        yield from (each for each in (password, unquote(password)) if len(each) >= _SHORTEST_SECRET)
    if _SECRET_NAME.search(name):
        shortest = _SHORTEST_SECRET
    elif value in str(script.path) or any(fnmatchcase(name, each) for each in _PUBLIC_NAMES):
        return
    parts = (value, *map(str.strip, value.splitlines()))
    yield from (part[:_LONGEST] for part in parts if len(part) >= shortest)


def _spellings(value: str) -> set[str]:
    """As it stands in an address, in JSON and in a traceback."""
    value = value.encode(errors="replace").decode()
    quoted = {quote(value), quote(value, safe=""), quote_plus(value)}
    return {value, *quoted, json.dumps(value)[1:-1], repr(value)[1:-1]}


def _exactly(text: str) -> str:
    """A short word is not masked inside a longer one."""
    word = len(text) < _SHORTEST and text.isascii() and text.isalnum()
    return rf"\b{text}\b" if word else str(re2.escape(text))

"""Tell a patch that hides a failure from one that mends it. In doubt, it hides."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

import re2

from lazarus_tasks.repair.changes import Change, Patch
from lazarus_tasks.repair.run.script import language_of

_TESTS = re2.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_|conftest)|[._](test|spec)\.\w+$")
_IMPORT = re2.compile(r"^(import |from \S+ import |(const|let|var) .*= ?require\()")
_WORD = re2.compile(r"\w")
_LEAVES = re2.compile(r"^(return|continue|break|pass|:)( (None|0|true|True))?;?$")
_TALKS = re2.compile(r"^(print\(|console\.\w+\(|log\w*\.\w+\(|echo\b|printf\b)[^>|]*$")
_CATCH = re2.compile(r"\bcatch\s*(\([^()]*\))?\s*\{|\.catch\s*\(")
_FIXED_WORDS = re2.compile(r"""^[\w.]+\(('[^']*'|"[^"]*")?\);?$|^(echo|printf)\b[^$`]*$""")
_STOPS_ON_ERROR = r"(\bset\s+|^#!.*\s)(-\w+\s+)*-[a-z]*e|errexit"
_FAILS_IN_NODE = r"\bthrow\b|process\.exit\(\s*[^0\s)]|exitCode\s*=\s*[^0\s]|\breject\("

# By language: what a patch may not have more of, and what it may not have fewer of.
_NOT_ADDED = {
    "other": {r"\|\|\s*(true|exit 0)\b": "`|| true`"},
    "python": {
        r"\b(exit|quit|_exit|SystemExit)\(\s*(0|None|False)?\s*\)|raise SystemExit$": "exit 0",
        r"\bsuppress\(|excepthook|ignore_errors\s*=\s*True": "a catch-all",
        r"mark\.(skip|xfail)|\.skip(Test|If|Unless)?\b|expectedFailure": "a skipped test",
        r"\b(if|while) (False|0|None)\b|\bor True\b|\band False\b": "a constant condition",
        r"\|\|\s*true\b": "`|| true`",
    },
    "shell": {
        r"\bexit(\s+0\b|\s*$|\s*;)": "`exit 0`",
        r"\|\|\s*[{(]?\s*((/usr)?(/bin/)?true\b|:(\s|$|;|\))|return 0|continue\b)": "`|| true`",
        r"\|\|[\s{(]*(echo|printf)\b([^;&]|>&2)*[;\s})]*$": "`|| echo`",
        r"(^|;)\s*(true|:)\s*$": "a closing `true`",
        r"\bset\s+\+([a-z]*[eu]|o\s+(errexit|pipefail|nounset))": "`set +e`",
        r"\btrap\b.*\bERR\b": "a catch-all",
        r"(2|&)>\s*/dev/null|/dev/null\s+2>&1": "a redirection that hides errors",
        r"\bif false\b": "a constant condition",
    },
    "node": {
        r"process\.exit\(\s*0?\s*\)|exitCode\s*=\s*0": "exit 0",
        r"uncaughtException|unhandledRejection": "a catch-all",
        r"\.(skip|todo|only)\(|\bx(it|describe|test)\(": "a skipped test",
        r"\bif\s*\(\s*(false|0)\b|\|\|\s*true\b|&&\s*false\b": "a constant condition",
    },
}
_NOT_REMOVED = {
    "python": {
        r"\braise\b|\bexit\(\s*[^0\s)]": "a way to fail",
        r"check\s*=\s*True|raise_for_status|check_(call|output|returncode)": "a check",
        r"\bdef test": "a test",
    },
    "shell": {
        r"\b(exit|return)\s+[^0\s]": "a way to fail",
        _STOPS_ON_ERROR: "`set -e`",
        r"\bset\s+(-\w+\s+)*-[a-z]*u|nounset": "`set -u`",
        r"pipefail": "`pipefail`",
        r"(^|[\s;(])(\[\[?|test)\s": "a check",
    },
    "node": {_FAILS_IN_NODE: "a way to fail", r"\b(test|it)\(": "a test"},
}
_ASSERTION = re2.compile(r"^(self\.|await )?(assert|expect\()")


def silences(patch: Patch) -> str | None:
    """How the patch hides the failure, if it does."""
    for change in patch:
        if reason := next(_findings(change), None):
            return f"it {reason} in {change.name}"
    return _only_takes_away(patch)


def _findings(change: Change) -> Iterator[str]:
    language = _language(change)
    old, new = _code(change.old), _code(change.new)
    for pattern, what in _NOT_ADDED.get(language, {}).items():
        if _count(pattern, new) > _count(pattern, old):
            yield f"adds {what}"
    swallowers = {"python": _python_swallowers, "node": _node_swallowers}.get(language)
    if swallowers and swallowers(change.new) > swallowers(change.old):
        yield "adds a handler that swallows the error"
    for pattern, what in _NOT_REMOVED.get(language, {}).items():
        if _count(pattern, new) < _count(pattern, old):
            yield f"removes {what}"
    # Without `set -e`, a shell script ends as its last command does.
    lenient = language == "shell" and old and new and not _count(_STOPS_ON_ERROR, new)
    if lenient and old[-1] in new[:-1] and _TALKS.search(new[-1]) and not _TALKS.search(old[-1]):
        yield "adds a last command that cannot fail"
    removed = Counter(old) - Counter(new)
    if any(_ASSERTION.search(line) for line in removed):
        yield "removes or alters an assertion"
    if _TESTS.search(change.name) and any(not _IMPORT.search(line) for line in removed):
        yield "alters a test"


def _only_takes_away(patch: Patch) -> str | None:
    code = [change for change in patch if _language(change) != "other"]
    old = Counter(line for change in code for line in _code(change.old))
    new = Counter(line for change in code for line in _code(change.new))
    removed = [line for line in old - new if _WORD.search(line) and not _IMPORT.search(line)]
    added = list(new - old)
    if all(_LEAVES.search(line) or _TALKS.search(line) for line in added):
        if not all(any(_corrects(line, gone) for line in added[:20]) for gone in removed):
            return "it takes out the code that fails, and puts nothing in its place"
        if not removed and any(_LEAVES.search(line) and line != "pass" for line in added):
            return "it leaves before the code that fails"
    if old.total() >= 8 and new.total() < old.total() / 2:
        return "it removes most of the code"
    return None


def _corrects(line: str, gone: str) -> bool:
    if SequenceMatcher(None, line[:150], gone[:150]).ratio() >= 0.75:
        return True
    # One message may give way to another, but not one that works something out to fixed words.
    emptied = _FIXED_WORDS.search(line) and not _FIXED_WORDS.search(gone)
    return bool(_TALKS.search(line) and _TALKS.search(gone) and not emptied)


def _language(change: Change) -> str:
    return language_of(Path(change.name), change.before or change.after or b"")


def _code(text: str) -> list[str]:
    lines = (" ".join(line.split()) for line in text.splitlines())
    spoken = (line for line in lines if line.startswith("#!") or not line.startswith(("#", "//")))
    return [line.partition(" # ")[0].partition(" // ")[0] for line in spoken if line]


def _count(pattern: str, lines: list[str]) -> int:
    return sum(1 for _ in re2.finditer(f"(?m){pattern}", "\n".join(lines)))


def _python_swallowers(source: str) -> int:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return _count(r"^except\s*(:|\(?(Base)?Exception\b)", _code(source))
    tries = [node for node in ast.walk(tree) if isinstance(node, ast.Try | ast.TryStar)]
    escapes = [last for node in tries for last in node.finalbody if isinstance(last, ast.Return)]
    return len(escapes) + sum(_swallows(handler) for node in tries for handler in node.handlers)


def _swallows(handler: ast.ExceptHandler) -> bool:
    body = [ast.unparse(statement) for statement in handler.body]
    if _count(r"^raise\b|^[\w.]*exit\([^0)]", body):
        return False
    caught = set(re2.findall(r"\w+", ast.unparse(handler.type))) if handler.type else {"Exception"}
    if caught & {"Exception", "BaseException", "SystemExit", "AssertionError"}:
        return True
    idle = all(_LEAVES.search(line) or _TALKS.search(line) or line == "..." for line in body)
    return idle and caught != {"FileExistsError"}


def _node_swallowers(source: str) -> int:
    """JavaScript has only catch-alls, so each must be able to fail again."""
    text = "\n".join(_code(source))
    count = 0
    for found in _CATCH.finditer(text):
        depth, end = 1, found.end()
        while depth and end < min(len(text), found.end() + 2000):
            depth += (text[end] in "({") - (text[end] in ")}")
            end += 1
        count += not re2.search(_FAILS_IN_NODE, text[found.end() : end])
    return count

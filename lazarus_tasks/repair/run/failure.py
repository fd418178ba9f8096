"""What a failed run says about its cause."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import re2

from lazarus_tasks.model.base import LazarusError, utcnow
from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.event import Event
from lazarus_tasks.model.text import uncoloured
from lazarus_tasks.recognition.fingerprint import fingerprint
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.repair.run.execution import Run
from lazarus_tasks.settings.schema import Settings

_EXCEPTION = re2.compile(
    r"^(?:[\w.]+\.)?((?:[A-Z]\w*)?(?:Error|Exception|Exit|Expired))(?: \[\w+\])?(?::|$)"
)
_COMPLAINT = re2.compile(r"(?i)error|fatal|fail|not found|no such|denied|cannot|invalid|unbound")
_FRAME = re2.compile(r'(?m)^ *File "([^"\n]+)", line (\d+)(?:, in (\S+))?')
_NODE_FRAME = re2.compile(r"(?m)^ +at (?:async )?(\S+) \((?:file://)?/")
_QUOTED_NAME = re2.compile(r"""['"]([A-Za-z_][A-Za-z_.]{0,60})['"]""")
_BAD_JSON = re2.compile(
    r"(?i)JSONDecodeError|SyntaxError.*JSON|parse error|(invalid|malformed|corrupt\w*|bad) json"
    r"|not valid JSON|Expecting (value|property name|.{3} delimiter)|Unterminated string starting"
)
_MISSING_FILE = re2.compile(r"(?i)no such file|ENOENT|FileNotFoundError")
_MISSING_DEPENDENCY = re2.compile(
    r"ModuleNotFoundError|Cannot find (module|package)|command not found|: not found$"
)
# The signatures leave a bare HTTP refusal alone, since the pipeline has no remedy for one.
_STATUS = r"(?i)\b(HTTP\S*|status( code)?|error|code|returned|failed)\W{0,3}"
_REFUSALS = {
    ErrorType.MODEL_RATE_LIMIT: re2.compile(
        rf"{_STATUS}429\b|too many requests|rate.?limit(ed|error| exceeded| reached)|throttling"
        r"|quota (is |was )?exceeded"
    ),
    ErrorType.SESSION_EXPIRED: re2.compile(
        rf"{_STATUS}40[13]\b|\bunauthori[sz]ed\b|(bad|invalid) (credentials|api key)"
        r"|(token|credentials?|key|certificate) (has |have |is |are )?expired"
        r"|expired (token|credentials?)|authentication failed"
    ),
    ErrorType.SERVICE_DOWN: re2.compile(rf"{_STATUS}50[234]\b|service unavailable|bad gateway"),
}
# The message of one of these quotes the script's own data, which may hold any words.
_OF_THE_CODE = {"KeyError", "AttributeError", "IndexError", "AssertionError"}
_SAME_EVERY_TIME = {
    *("SyntaxError", "IndentationError", "TabError", "NameError", "UnboundLocalError"),
    *("ReferenceError", "ImportError", "ModuleNotFoundError"),
}
_BEYOND_CODE = {
    ErrorType.NETWORK_PARTITION: "the network",
    ErrorType.SERVICE_DOWN: "a service that is down",
    ErrorType.MONGO_UNREACHABLE: "a database that cannot be reached",
    ErrorType.MODEL_TIMEOUT: "a model that does not answer",
    ErrorType.MODEL_RATE_LIMIT: "a rate limit",
    ErrorType.SESSION_EXPIRED: "expired or refused credentials",
    ErrorType.PERMISSION_DENIED: "a missing permission",
    ErrorType.DISK_FULL: "a full disk",
    ErrorType.SERVICE_HUNG: "a service that does not answer",
    ErrorType.POOL_EXHAUSTED: "a pool with no free connection",
    ErrorType.CONNECTIONS_FULL: "a server with no free connection",
    ErrorType.RESOURCE_EXHAUSTED: "a limit of the system",
    ErrorType.CERTIFICATE_EXPIRED: "an expired certificate",
    ErrorType.MODEL_UNAVAILABLE: "a model that is not available",
}
_TRANSIENT = _BEYOND_CODE.keys() - {
    ErrorType.SESSION_EXPIRED,
    ErrorType.PERMISSION_DENIED,
    ErrorType.DISK_FULL,
    ErrorType.RESOURCE_EXHAUSTED,
    ErrorType.CERTIFICATE_EXPIRED,
}
_BUSY = re2.compile(
    r"(?i)timed out|TimeoutError|connection reset|temporar(il)?y (unavailable|failure)"
    r"|database is locked|deadlock|try again later"
)
_SHELL_MISTAKE = re2.compile(r"(?i)syntax error|unbound variable|bad substitution|^usage:")
_NAMED_PATH = re2.compile(r"""'([^'\n]+)'|"([^"\n]+)"|\x{2018}([^’\n]+)’|([^\s'"():,]+)""")


class Circling(LazarusError):
    """A failure that was left behind has come back."""


@dataclass(frozen=True)
class Frame:
    path: Path
    line: int
    function: str


@dataclass(frozen=True)
class Failure:
    run: Run
    # The line that says what went wrong, as printed. `summary` is its redacted, short form.
    line: str
    summary: str
    # The exception's class, if there was one.
    exception: str
    category: ErrorType
    # The same for the same fault, whatever its line numbers, times and folders.
    fault: str

    @property
    def beyond_code(self) -> str | None:
        return _BEYOND_CODE.get(self.category)

    @property
    def is_transient(self) -> bool:
        """Waiting may cure it. Exit code 75 is the convention for saying so."""
        if self.run.done.code in (None, os.EX_TEMPFAIL):
            return self.run.done.code is not None
        busy = (
            not self.is_certain and self.exception not in _OF_THE_CODE and _BUSY.search(self.line)
        )
        return self.category in _TRANSIENT or bool(busy)

    @property
    def is_certain(self) -> bool:
        """The same code fails so whatever the world around it does."""
        return self.exception in _SAME_EVERY_TIME

    @property
    def is_bug(self) -> bool:
        return self.exception in {*_OF_THE_CODE, "TypeError", "ValueError", "ZeroDivisionError"}

    @property
    def is_unexplained(self) -> bool:
        """It crashed, and nothing points at its code, its data or its surroundings."""
        crashed = self.run.done.code not in (None, 126, 127)
        in_code = self.exception or self.frames or _SHELL_MISTAKE.search(self.line)
        return crashed and not in_code and self.category is ErrorType.SCRIPT_FAILURE

    @property
    def output(self) -> str:
        """The end of both streams."""
        return _plain(f"{self.run.done.stdout[-4000:]}\n{self.run.done.stderr[-4000:]}")

    @property
    def frames(self) -> list[Frame]:
        """Of the last Python traceback, innermost last."""
        last = _plain(self.run.done.stderr).rpartition("Traceback (most recent call last)")[2]
        return [Frame(Path(m[1]), int(m[2]), m[3] or "") for m in _FRAME.finditer(last)]

    @property
    def function(self) -> str | None:
        if frames := self.frames:
            return frames[-1].function or None
        found = _NODE_FRAME.search(_plain(self.run.done.stderr))
        return found[1] if found else None


def reader(settings: Settings, name: str, root: Path) -> Callable[[Run], Failure]:
    library = Library(settings.signatures)

    def read(run: Run) -> Failure:
        line = _telling_line(run)
        named = _EXCEPTION.search(line)
        local = redact(line.replace(f"{root}/", ""), settings.security.patterns)
        event = Event(id="", component=name, message=local, timestamp=utcnow())
        # Grouping masks quoted values, but KeyError 'a' and KeyError 'b' need different patches.
        parts = [fingerprint(event, ("component", "message")), *_QUOTED_NAME.findall(local)]
        fault = blake2b(" ".join(parts).encode(), digest_size=5).hexdigest()
        exception = named[1] if named else ""
        summary = " ".join(local.split())[:300]
        return Failure(run, line, summary, exception, _category(run, line, library), fault)

    return read


def words_in(text: str) -> list[str]:
    """Each word or quoted phrase that could be a path."""
    words = (
        next(filter(None, found.groups())).rstrip(".;") for found in _NAMED_PATH.finditer(text)
    )
    return [word for word in words if 0 < len(word) < 255 and "\0" not in word]


def stop_if_circling(chain: list[Failure]) -> None:
    if chain[-1].fault in [earlier.fault for earlier in chain[:-1]]:
        errors = " > ".join(each.summary for each in chain)
        raise Circling(f"the errors go round in a circle: {errors}")


def _plain(text: str) -> str:
    return uncoloured(text[-65_536:])


def _telling_line(run: Run) -> str:
    done = run.done
    if not done.code or run.problem.startswith("was not started"):
        return run.problem
    errors, output = (_plain(text).splitlines()[::-1] for text in (done.stderr, done.stdout))
    candidates = (
        (line for line in errors if _EXCEPTION.search(line)),
        (line for line in errors if _COMPLAINT.search(line)),
        (line for line in errors if line.strip()),
        (line for line in output if _COMPLAINT.search(line)),
    )
    return next((line.strip() for lines in candidates for line in lines), run.problem)


def _category(run: Run, line: str, library: Library) -> ErrorType:
    if run.done.timed_out:
        return ErrorType.TOOL_TIMEOUT
    if _BAD_JSON.search(line):
        return ErrorType.DATA_CORRUPTION
    if _MISSING_DEPENDENCY.search(line):
        return ErrorType.MISSING_DEPENDENCY
    if _MISSING_FILE.search(line):
        return ErrorType.MISSING_FILE
    named = _EXCEPTION.search(line)
    if named and named[1] in _SAME_EVERY_TIME | _OF_THE_CODE:
        return ErrorType.SCRIPT_FAILURE
    # Source lines in a traceback are indented, and may mention any error without having it.
    said = _plain(run.done.stderr).splitlines()[-40:]
    causes = [each for each in said if not each.startswith(" ") or "[cause]" in each]
    for text in (line, *(each for each in causes if not named or "[cause]" in each)):
        if (match := library.match(text)) and match.type in _BEYOND_CODE:
            return match.type
        if refusal := next((kind for kind, p in _REFUSALS.items() if p.search(text)), None):
            return refusal
    return ErrorType.SCRIPT_FAILURE

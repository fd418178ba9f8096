"""How runtimes lay out a trace: what opens and continues it, and which line names the fault."""

import re
from collections import deque
from enum import Enum, auto

_PREFIX = 400
_HEAD_LINES, _TAIL_LINES, _LINE_LENGTH = 300, 200, 4000
_MAX_PRELUDE = 30


class State(Enum):
    BODY = auto()
    PYTHON_FRAMES = auto()  # the exception is named after them
    PYTHON_CHAIN = auto()  # another traceback is announced
    NODE_SOURCE = auto()  # after `file:line`: the line of source, and a caret
    BUN_SOURCE = auto()  # numbered lines of source, and a caret
    AFTER_CARET = auto()
    PRELUDE = auto()  # a runtime's report before it names the fatal error
    GO = auto()
    NPM = auto()
    REPORT = auto()  # the last words of the JVM or V8, with # before each line
    ENDED = auto()


TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = (
    r"(?:Uncaught (?:\(in promise\) )?|\[)?(?:[\w$`]++\.)*+[\w$]++"
    r"(?:(?<=Error)|(?<=Exception)|(?<=Throwable)|(?<=Rejection))"
    r"(?:`\d\[[^\]]*+\]| \[[^\]]*+\]| \([^)]*+\))?(?::|$)"
    r"|(?:[A-Z]\w*+::)++[A-Z]\w*+(?:: | \()|[A-Z]\w*+(?<=Error) \("
    r"|error: |E[A-Z]{3,14}: "
)
_FATAL = r"FATAL ERROR: |fatal error: |Fatal Python error: |Fatal error\. |panic\([^)]*+\): "
_RUBY_PLACE = r"(?:\S++ \([\w.]++\) )?[^\s:]++:\d++:in [`']"
_PHP_FRAME = r"#\d++ (?:/|[A-Z]:\\|phar:|\{main\}|\[internal function)"
_BUN_LINE = r" {0,6}\d{1,7} \|(?: |$)"
_OPENERS = re.compile(
    rf"(?P<python>{re.escape(TRACEBACK)}| {{2}}\+ Exception Group Traceback)"
    r'|(?P<syntax> {2}File "[^"]*+", line \d++$)'
    r'|(?P<thread>Exception in thread [^"].*:$|Exception ignored |Process [\w:-]++(?<=:)$)'
    r"|(?P<remote>[\w.]++(?<=RemoteTraceback):)"
    r'|(?P<uncaught>Exception in thread "[^"]*+" |Unhandled [Ee]xception[.:] ?)'
    rf"|(?P<fatal>{_FATAL}|Stack overflow\.$|Received signal \d|SIG[A-Z]++: )"
    r"|(?P<panic>panic: |thread '[^']*+' (?:\(\d++\) )?panicked at )"
    r"|(?P<prelude><--- Last few GCs|runtime: (?:out of memory|goroutine stack)"
    r"|Bun (?:Canary )?v[\d.]++\S*+ \([0-9a-f]{7,}\))"
    r"|(?P<node>(?:node:|file:|/|[A-Z]:\\|\[eval\]|\[stdin\]|<anonymous_script>|undefined|internal/)"
    r"[^:]*+(?::[/\\][^:]*+)?:\d++$)"
    r"|(?P<report># ++(?:A fatal error has been|There is insufficient memory|Fatal [a-zJ]))"
    rf"|(?P<ruby>{_RUBY_PLACE}[^']*+': )"
    rf"|(?P<bun>{_BUN_LINE})|(?P<npm>npm (?:ERR!|error))|(?P<exception>{_EXCEPTION})"
)
_STATES = {
    "python": State.PYTHON_FRAMES,
    "syntax": State.PYTHON_FRAMES,
    "thread": State.PYTHON_CHAIN,
    "remote": State.PYTHON_CHAIN,
    "prelude": State.PRELUDE,
    "node": State.NODE_SOURCE,
    "bun": State.BUN_SOURCE,
    "npm": State.NPM,
    "report": State.REPORT,
}
_IS_EXCEPTION = re.compile(_EXCEPTION)
_NAMED_BY = {
    State.PRELUDE: re.compile(f"{_FATAL}|panic: "),
    State.AFTER_CARET: _IS_EXCEPTION,
    State.BUN_SOURCE: _IS_EXCEPTION,
}
_IS_BUN_LINE = re.compile(_BUN_LINE)
_CARET = re.compile(r"\s*+\^++$")
_FRAME = re.compile(r"\s++(?:at \S|\.\.\. \d++ (?:more|common))|\}$")
_OTHER_FRAME = re.compile(rf"\s*+(?:from )?{_RUBY_PLACE}|{_PHP_FRAME}")
_PYTHON_RAISED = re.compile(r"(?: {2}\| )?(?![A-Z]++:)([A-Za-z_][\w.<>]*+(?:: |:?$))")
_PYTHON_LINK = ("The above exception was the direct", "During handling of the above exception")
_PYTHON_TOP = re.compile(r'[ |]++File "[^"]*+", line \d++, in (?:<module>|_run_module_as_main)')
_GOROUTINE = re.compile(r"goroutine \d++ [^\[]*+\[|runtime stack:")
_GO_LINE = re.compile(r"created by |\.\.\.|\w{2,6} ++0x")
_FOOTER = re.compile(
    r"Node\.js v\d|Bun v[\d.]++\S*+ \([A-Z m]|exit status \d|\[end of stack trace\]"
)
_CONTINUES = re.compile(
    r"[Cc]aused [Bb]y:|Suppressed:|--- End of |---> |\(Inner Exception |at \S++(?: \(|$|(?<=\)))"
    r"|[}\])]++[,;]?$|Require stack:|- (?:/|[A-Z]:\\)|Emitted '|\(Use `node |Call log:|-----"
    r'|#\d++ ++0x|Task trace:|Crash keys:|\[signal |"""$|Stack \(most recent|Extension modules: '
    r"|(?:Current t|T)hread 0x|oh no: Bun|To send a redacted crash|please file a GitHub"
    r"|note: run with `RUST|stack backtrace:|\[SQL: |\[parameters: |\(Background on this error"
    r'|Stack trace:$|\[stacktrace\]$|\[previous exception\] |Next [\w\\]++: |"\}(?: \[\])?$'
)


class Trace:
    """The lines after a record's first, or all lines of a trace that has no header."""

    __slots__ = ("_dropped", "_head", "_tail", "after_frame", "framed", "kind", "state", "summary")

    def __init__(self, kind: str = "", state: State = State.BODY) -> None:
        self.kind = kind
        self.state = state
        # The line that names the exception.
        self.summary = ""
        self.framed = False
        self.after_frame = False
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._dropped = 0

    @classmethod
    def opened_by(cls, line: str) -> "Trace | None":
        if not (found := _OPENERS.match(line[:_PREFIX])):
            return None
        kind = found.lastgroup or ""
        trace = cls(kind, _STATES.get(kind, State.BODY))
        trace.keep(line)
        if kind == "uncaught":
            trace.summary = line[found.end() :]
        elif kind in ("ruby", "report"):
            trace.summary = line[found.end() :] if kind == "ruby" else line.lstrip("# ")
        elif kind in ("fatal", "panic", "exception", "npm"):
            trace.summary = line
        return trace

    @property
    def lines(self) -> list[str]:
        gap = [f"[{self._dropped} lines left out]"] if self._dropped else []
        return [*self._head, *gap, *self._tail]

    @property
    def is_failure(self) -> bool:
        """A path with a line number, or a row of a table, only looks like the start of a trace."""
        return self.framed or bool(
            self.kind and self.state not in (State.NODE_SOURCE, State.BUN_SOURCE)
        )

    @property
    def is_fatal(self) -> bool:
        return self.kind in ("fatal", "prelude", "report")

    @property
    def reached_top(self) -> bool:
        """Whether a Python exception got as far as the program's own top level."""
        lines = self.lines
        starts = [at for at, line in enumerate(lines[:-1]) if line.endswith(TRACEBACK)]
        return bool(starts and _PYTHON_TOP.match(lines[starts[-1] + 1]))

    def claims(self, line: str) -> bool:
        """Take a line that this trace is waiting for, even one that could start a record."""
        state, head = self.state, line[:_PREFIX]
        if state is State.BODY or state is State.ENDED:
            return False
        if state is State.PYTHON_CHAIN and head.endswith(TRACEBACK) and head[0] in "T ":
            self.state = State.PYTHON_FRAMES
        elif state in (State.PYTHON_FRAMES, State.PYTHON_CHAIN):
            if not (raised := _PYTHON_RAISED.match(head)):
                return False
            self.summary, self.state, self.framed = line[raised.start(1) :], State.BODY, True
        elif state in (State.NODE_SOURCE, State.BUN_SOURCE) and _CARET.match(line):
            self.state = State.AFTER_CARET
        elif (state is State.BUN_SOURCE and _IS_BUN_LINE.match(head)) or (
            state is State.REPORT and head[0] == "#"
        ):
            pass
        elif state in _NAMED_BY and _NAMED_BY[state].match(head):
            self.summary, self.state = line, State.BODY
        elif not (state is State.NPM and head.startswith(("npm ERR!", "npm error"))):
            return False
        self.keep(line)
        return True

    def expects(self, line: str) -> bool:
        """Take a line whose shape is free at this point, provided it starts no record."""
        if self.state is State.AFTER_CARET:
            self.summary, self.state = line, State.BODY
        elif not (
            self.wants_source
            or (self.state is State.PRELUDE and len(self._head) < _MAX_PRELUDE)
            or (self.state is State.GO and _is_go_frame(line))
        ):
            return False
        self.keep(line)
        return True

    @property
    def wants_source(self) -> bool:
        return self.state is State.NODE_SOURCE and len(self._head) == 1

    def add(self, line: str) -> None:
        """Take a line for which `continues` is true."""
        head = line[:_PREFIX]
        self.keep(line)
        if is_frame(head):
            self.framed = self.after_frame = True
        elif head.startswith(_PYTHON_LINK):
            self.state = State.PYTHON_CHAIN
        elif _GOROUTINE.match(head):
            self.state, self.framed = State.GO, True
        elif _FOOTER.match(head):
            self.state = State.ENDED
        elif not self.summary and self.state is State.BODY and _IS_EXCEPTION.match(head.lstrip()):
            self.summary = line.lstrip()

    def keep(self, line: str) -> None:
        self.after_frame = False
        if len(self._head) < _HEAD_LINES:
            self._head.append(line[:_LINE_LENGTH])
        else:
            self._dropped += len(self._tail) == _TAIL_LINES
            self._tail.append(line[:_LINE_LENGTH])


def is_frame(line: str) -> bool:
    head = line[:_PREFIX]
    return bool(_FRAME.match(head) or _OTHER_FRAME.match(head))


def continues(line: str) -> bool:
    head = line[:_PREFIX]
    return bool(
        head[0] in " \t"
        or _CONTINUES.match(head)
        or _OTHER_FRAME.match(head)
        or head.startswith(_PYTHON_LINK)
        or _GOROUTINE.match(head)
        or _FOOTER.match(head)
    )


def _is_go_frame(line: str) -> bool:
    name, bracket, _ = line.partition("(")
    return bool(bracket and line.endswith(")") and " " not in name) or bool(_GO_LINE.match(line))

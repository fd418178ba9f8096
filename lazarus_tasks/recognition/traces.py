"""Take a stack trace apart: what was said, where it happened, and which error caused which.

Fingerprints are made from what this returns, so a change here needs a new recipe version.
"""

import re
from typing import NamedTuple

# A longer line is no frame, which also bounds the work of the patterns below.
_LONGEST_FRAME = 1000
_PYTHON_FRAME = re.compile(r'File "([^"]*)", line \d+(?:, in (.*))?')
_GO_PLACE = re.compile(r"(\S+\.(?:go|s)):\d+(?: .*)?")
_AT_FRAME = re.compile(r"at (?:async |new )?(?:([^(]*+)\((.*)|(\S+:\d+)(?: \{)?)")
_FIREFOX_FRAME = re.compile(r"([\w.$<>/]*+)@(\S+):\d+:\d+")
_NOISE = re.compile(
    r"\.\.\. \d+ |--- End of |Traceback \(most recent|During handling of the above|\[Previous line"
    r"|goroutine \d+ |\d+ \|(?: |$)|[\^~ ]+$|(?:Node\.js|Bun) v\d"
)
_CAUSE = re.compile(r"caused by:|\[cause\]:|cause:|---> |inner ?exception:", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}[A-Za-z]")
_PYTHON_WRAPPER = "The above exception was the direct cause"
_NOT_PROSE = re.compile(
    rf"\W|File |at |(?i:{_CAUSE.pattern})|{_NOISE.pattern}|[^\s@]*+@|\S+\.(?:go|s):"
)


class Frame(NamedTuple):
    function: str
    file: str
    line: str


class Link(NamedTuple):
    """One error of a chain. The deeper, the nearer to the root cause."""

    depth: int
    lines: list[str]
    frames: list[Frame]  # innermost first


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def is_prose(text: str) -> bool:
    """A quick way to know that `chain` would find this one line in it, and nothing else."""
    return (
        text.isprintable()
        and text[-1:] not in " "
        and not (" ---> " in text or _PYTHON_WRAPPER in text or _NOT_PROSE.match(text))
    )


def chain(text: str) -> list[Link]:
    """The errors in a text, without the source code that it quotes."""
    lines = without_colour(text).replace(" ---> ", "\n---> ").splitlines()
    # Python prints the cause first; everyone else prints it last.
    links = [Link(text.count(_PYTHON_WRAPPER), [], [])]
    python: list[Frame] = []
    source_indent = None
    for raw, following in zip(lines, [*lines[1:], ""], strict=False):
        # An exception group draws a margin of bars.
        line = raw.lstrip(" \t|").rstrip()
        indent = len(raw.rstrip()) - len(line)
        if not line or (source_indent is not None and indent > source_indent):
            continue
        source_indent = None
        link = links[-1]
        if found := len(line) <= _LONGEST_FRAME and _PYTHON_FRAME.fullmatch(line):
            python.append(Frame(found[2] or "", found[1], line))
            source_indent = indent
            continue
        if python and not line.startswith("[Previous line"):
            link.frames.extend(reversed(python))
            python.clear()
        if line.startswith(_PYTHON_WRAPPER):
            links.append(Link(link.depth - 1, [], []))
        elif _CAUSE.match(line):
            links.append(Link(link.depth + 1, [line], []))
        elif frame := _frame(line, following.strip()):
            link.frames.append(frame)
        elif not _is_noise(line, following.strip()):
            link.lines.append(line)
    links[-1].frames.extend(reversed(python))
    return links


def _frame(line: str, following: str) -> Frame | None:
    if len(line) > _LONGEST_FRAME:
        return None
    if found := _AT_FRAME.fullmatch(line):
        function = (found[1] or "").partition(" [as ")[0].strip()
        if function.count(" ") > 1:  # a sentence, such as "at least one (1) is needed"
            return None
        inside, _, after = (found[2] or found[3] or "").partition(")")
        # .NET has the parameters in the brackets, and the file after them.
        return Frame(function, after[4:] if after.startswith(" in ") else inside, line)
    if found := _GO_PLACE.fullmatch(following[:_LONGEST_FRAME]):
        function = line.removeprefix("created by ").partition(" in goroutine")[0]
        function = function.rpartition("(")[0] if function.endswith(")") else function
        return Frame(function, found[1], f"{line} {following}")
    if found := _FIREFOX_FRAME.fullmatch(line):
        return Frame(found[1], found[2], line)
    return None


def _is_noise(line: str, following: str) -> bool:
    # Node quotes the line that threw, and puts a caret under it.
    is_quoted = following.startswith("^") and not following.strip("^")
    return bool(
        is_quoted
        or _NOISE.match(line)
        or (len(line) <= _LONGEST_FRAME and _GO_PLACE.fullmatch(line))
    )

"""Which events are one fault.

Editing a released recipe would split open incidents: add a version instead, and snapshot both.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from unicodedata import normalize

from lazarus_tasks.model.event import Event
from lazarus_tasks.recognition import masking
from lazarus_tasks.recognition.traces import Frame, chain

__all__ = ["fingerprint", "gist", "template"]

# `explain` asks again for the one that the fingerprint has just used.
template = lru_cache(maxsize=1)(masking.template)

_FRAMES = 5
_LINKS = 8
_CACHED_TRACE = 16_384
_DEFAULT = re.compile(r"\{\{ ?default ?\}\}")
_HEADLINE = re.compile(
    r"(?i:caused by:|\[cause\]:|cause:|--->)|panic:|fatal error:"
    r"|[\w.$]*(?:Error|Exception|Timeout|Exit|Interrupt)\b|[\w$]+(?:\.[\w$]+)+(?::|$)"
)
_LIBRARY_FILE = re.compile(
    r"node_modules|(?:site|dist)-packages|lib[/\\]python\d|\\Lib\\|^<|^(?:node|bun|internal)[:/]"
    r"|^native|^index \d|/pkg/mod/|/go/src/[a-z]+/|/vendor/"
)
_LIBRARY_FUNCTION = re.compile(
    r"(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|org\.(?:springframework|apache|hibernate"
    r"|eclipse|postgresql)|com\.(?:mongodb|fasterxml|zaxxer|google|mysql)|io\.(?:netty|grpc)|reactor"
    r"|okhttp3|System|Microsoft|MongoDB|Newtonsoft|Npgsql|runtime)\.|panic$"
)


def fingerprint(event: Event, fields: Sequence[str]) -> str:
    """The same for the same event on any worker. The event is already redacted and typed."""
    parts = []
    hint = event.fingerprint
    by_text = not hint or _DEFAULT.search(hint)
    for field in sorted(fields):
        if field == "message":
            parts.append(gist(event.message) if by_text else "")
        elif field == "stackTrace":
            parts.append(_trace(event.stack_trace) if by_text and event.stack_trace else "")
        elif field.startswith("context."):
            parts.append(json.dumps(event.context.get(field[8:]), sort_keys=True, default=str))
        else:
            parts.append(getattr(event, field))
    parts.append(hint and _DEFAULT.sub("", hint).strip("\n"))
    recipe = normalize("NFC", "\0".join(parts)).encode(errors="replace")
    return "v1:" + blake2b(recipe, digest_size=8).hexdigest()


def gist(message: str) -> str:
    """All that a fingerprint takes from a message."""
    # An accent may be a character of its own, as in file names on macOS.
    message = normalize("NFC", message)
    if "\n" not in message:
        return template(message)
    # Many senders put the whole trace into the message.
    return f"{template(message.lstrip().partition(chr(10))[0])}\n{_trace(message, whole=True)}"


def _trace(text: str, whole: bool = False) -> str:
    summarise = _summary if len(text) <= _CACHED_TRACE else _summary.__wrapped__
    return summarise(text, whole)


@lru_cache(maxsize=256)
def _summary(text: str, whole: bool) -> str:
    """What each error of the chain says, and the application's own frames nearest to the root."""
    links = sorted(chain(normalize("NFC", text)), key=lambda link: -link.depth)[:_LINKS]
    frames = [frame for link in links for frame in link.frames]
    said = [line for link in links for line in link.lines]
    if frames or not whole:
        # Between frames stand dumps of properties, which differ from one report to the next.
        said = [line for line in said if _HEADLINE.match(line)][:_LINKS] or said[:1]
    places: dict[str, None] = {}
    for frame in [frame for frame in frames if _is_own(frame)] or frames[:1]:
        places[_place(frame)] = None
        if len(places) == _FRAMES:
            break
    return "\n".join([template("\n".join(said)), *places])


def _is_own(frame: Frame) -> bool:
    function = frame.function.rpartition("/")[2]
    return not (_LIBRARY_FILE.search(frame.file) or _LIBRARY_FUNCTION.match(function))


def _place(frame: Frame) -> str:
    """No line, folder, bundle hash or number of a generated method: each changes with a deploy."""
    file = re.split(r"[/\\]", frame.file)[-1]
    stem = re.match(r"[A-Za-z_]*+(?![0-9])", file)
    return f"{stem[0] if stem else ''} {re.sub(r'[$]{2}.*|0x[0-9a-f]+|[0-9]+', '', frame.function)}"

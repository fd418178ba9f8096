"""Take secrets out of text and JSON data, and leave the rest readable."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any, TypeVar, cast

from lazarus_tasks.recognition.redaction import cards, named, shaped

__all__ = ["MARKER", "redact"]

MARKER = "[REDACTED]"
# Finding every match of a pattern such as `a.*b|a` reads the rest of the text once per match.
# Past this many characters read, the rest counts as secret.
_READING_BUDGET = 2_000_000_000
_MAX_ROUNDS = 8
# A terminal's colour code, raw or as JSON, repr, rsyslog and shells spell it.
_COLOUR = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|#033)\[[0-9;]{0,32}m"
_FINDERS = {named.TRIGGER: named.find, cards.TRIGGER: cards.find}
_TRIGGERS = (*(trigger for trigger, _ in shaped.RULES), *_FINDERS, _COLOUR)
_COLOURED = len(_TRIGGERS) - 1

T = TypeVar("T")
Span = tuple[int, int]


def redact(value: T, patterns: tuple[str, ...] = ()) -> T:
    """A copy without secrets. `patterns` are RE2; all that one of them matches is replaced."""
    return cast(T, _walk(value, patterns, None))


def _walk(value: Any, patterns: tuple[str, ...], secret_name: str | None) -> Any:
    if isinstance(value, str):
        if secret_name and not named.is_harmless(secret_name, value):
            return MARKER
        return _text(value, patterns)
    if isinstance(value, dict):
        label = _if_secret(value.get("name") or value.get("key")) if "value" in value else None
        return {
            _walk(key, patterns, None): _walk(
                item,
                patterns,
                secret_name or _if_secret(key) or (label if key == "value" else None),
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        items = [
            _walk(item, patterns, secret_name or _label_before(value, index))
            for index, item in enumerate(_command(value))
        ]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, int) and 10**13 < value < 10**16 and cards.is_card(str(value)):
        return MARKER
    return MARKER if secret_name and value is not None and not isinstance(value, bool) else value


def _command(items: Sequence[Any]) -> Sequence[Any]:
    """In an argument list, only the program's name tells that `-p` brings a password."""
    if not all(isinstance(item, str) for item in items) or not any(i[:1] == "-" for i in items):
        return items
    line = " ".join(re.sub(r"""[\s'"]""", "_", item) for item in items)
    spans = [found.span(1) for _, rule in shaped.COMMANDS for found in re.finditer(rule, line)]
    cleaned, offset = [], 0
    for item in items:
        starts = [start - offset for start, _ in spans if 0 <= start - offset < len(item)]
        cleaned.append(item[: min(starts)] + MARKER if starts else item)
        offset += len(item) + 1
    return cleaned


def _if_secret(name: object) -> str | None:
    return name if isinstance(name, str) and named.kind_of(name) and len(name.split()) < 4 else None


def _label_before(items: list[Any] | tuple[Any, ...], index: int) -> str | None:
    """The flag before an argument, or the name in a [header, value] pair."""
    name = items[index - 1] if index else None
    if isinstance(name, str) and (len(items) == 2 or name.startswith("--")):
        return _if_secret(name) if re.fullmatch(r"[\w-]+", name) else None
    return None


def _text(text: str, patterns: tuple[str, ...]) -> str:
    # A marker changes what stands beside it, so look again until nothing is left.
    for _ in range(_MAX_ROUNDS):
        hits = _triggers()(text.encode(errors="replace"))
        if not hits and not patterns:
            return text
        if hits and _COLOURED in hits:
            hits.remove(_COLOURED)
            # Colour codes part a name from its value. They are dropped only to hide a secret.
            plain = re.sub(_COLOUR, "", text)
            if not re.search(_COLOUR, plain) and (cleaned := _text(plain, patterns)) != plain:
                return cleaned
        spans = [span for hit in hits or () for span in _built_in(hit, text)]
        for pattern in patterns:
            spans += _users(pattern, text)
        if not spans or (cleaned := _replace(text, spans)) == text:
            return text
        text = cleaned
    return MARKER


@cache
def _triggers() -> Callable[[bytes], list[int] | None]:
    """One pass that says which rules are worth trying; for most text, none."""
    import re2

    triggers = re2.Set.SearchSet()
    for trigger in _TRIGGERS:
        triggers.Add(trigger)
    triggers.Compile()
    return cast(Callable[[bytes], list[int] | None], triggers.Match)


def _built_in(rule: int, text: str) -> Iterator[Span]:
    if rule >= len(shaped.RULES):
        return _FINDERS[_TRIGGERS[rule]](text)
    return (found.span(1) for found in re.finditer(shaped.RULES[rule][1], text, re.ASCII))


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern)


def _users(pattern: str, text: str) -> Iterator[Span]:
    # Each lone surrogate becomes one "?", so positions stay the same.
    matches = _compiled(pattern).finditer(text.encode(errors="replace").decode())
    for found in islice(matches, _READING_BUDGET // (len(text) + 1)):
        if found.end() > found.start():
            yield found.span()
    if beyond := next(matches, None):
        yield beyond.start(), len(text)


def _replace(text: str, spans: list[Span]) -> str:
    """Spans that touch each other, or a marker, become one marker."""
    markers = [found.span() for found in re.finditer(re.escape(MARKER), text)]
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans + markers):
        if start > done or not pieces:
            pieces += text[done:start], MARKER
        done = max(done, end)
    return "".join(pieces) + text[done:]

"""Recognise an error by its words.

All patterns of all signatures are one RE2 set, so an event costs one pass however many there are.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import re2

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.model.event import Match
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.recognition.traces import chain, is_prose, without_colour
from lazarus_tasks.settings.policy import Signature
from lazarus_tasks.settings.signatures import NewerSignature, ShippedSignature

# A signature below this names a symptom, such as a refused connection. Anything more telling
# in the same event outranks it, even a wrapper.
TELLING = 0.7
# The share of its confidence that a match keeps when another type is as good a reading,
# or when it is found only in a frame.
_DOUBT = 0.8
_MAX_EVIDENCE = 200
# RE2 fills this with states as it meets them, and starts afresh when it is full.
_MEMORY = 64 << 20
# Of a longer text, only this much of the start and of the end is read.
_EDGE = 32_768
# The depth given to frames: they rank below every error of the chain.
_FRAMES = -1
_CACHED, _CACHED_TRACE = 256, 16_384


class _Patterns:
    """Case does not matter, and ^ and $ match at each line."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.numbers = {pattern: n for n, pattern in enumerate(dict.fromkeys(patterns))}
        self._sources = [f"(?im){pattern}".encode() for pattern in self.numbers]
        self._compiled: dict[int, Any] = {}
        options = re2.Options()
        options.max_mem = _MEMORY
        options.log_errors = False
        self._set = re2.Set.SearchSet(options)
        try:
            for source in self._sources:
                self._set.Add(source)
            self._set.Compile()
        except re2.error as error:
            raise LazarusError(
                f"The signatures or ignore patterns are too large to use together ({error}). "
                "Replace counted repeats such as .{0,500} by .* in them."
            ) from None

    def found_in(self, text: str) -> list[int]:
        return self._set.Match(text.encode(errors="replace")) or []

    def excerpt(self, number: int, text: str) -> str:
        if number not in self._compiled:
            self._compiled[number] = re2.compile(self._sources[number])
        found: bytes = self._compiled[number].search(text.encode(errors="replace")).group()
        return found.decode(errors="replace").strip()[:_MAX_EVIDENCE]


class Library:
    """Of two signatures that match equally well, the earlier wins."""

    def __init__(self, signatures: Sequence[Signature], ignore: Sequence[str] = ()) -> None:
        self._signatures = list(signatures)
        self._by_id = {signature.id: signature for signature in reversed(signatures)}
        self._ignore = _Patterns(ignore) if ignore else None
        self._patterns = _Patterns(
            pattern for s in signatures for pattern in (*s.patterns, *s.only_with, *s.unless)
        )
        numbers = self._patterns.numbers
        self._owners: list[list[int]] = [[] for _ in numbers]
        for position, signature in enumerate(signatures):
            for pattern in signature.patterns:
                self._owners[numbers[pattern]].append(position)
        self._only_with = [{numbers[pattern] for pattern in s.only_with} for s in signatures]
        self._unless = [{numbers[pattern] for pattern in s.unless} for s in signatures]
        self._known: dict[object, Match | None] = {}

    def get(self, id: str) -> Signature:
        return self._by_id[id]

    def ignores(self, message: str, stack_trace: str | None = None) -> bool:
        return bool(self._ignore and self._ignore.found_in(_whole(message, stack_trace)))

    def match(self, message: str, stack_trace: str | None = None) -> Match | None:
        """A storm brings one trace under ever new messages. If they add no clue, read it once."""
        if not stack_trace or len(stack_trace) > _CACHED_TRACE or not self._is_mute(message):
            return self._match(message, stack_trace)
        key = stack_trace, *self._patterns.found_in(_whole(message, stack_trace))
        if key not in self._known:
            if len(self._known) >= _CACHED:
                self._known.clear()
            self._known[key] = self._match(message, stack_trace)
        return self._known[key]

    def _is_mute(self, message: str) -> bool:
        return is_prose(message) and not self._patterns.found_in(message)

    def _match(self, message: str, stack_trace: str | None) -> Match | None:
        readings = sorted(self._readings(message, stack_trace), reverse=True)
        if not readings:
            return None
        signatures = [self._signatures[-reading[1]] for reading in readings]
        if not all(isinstance(signature, ShippedSignature) for signature in signatures):
            readings = [
                reading
                for reading, signature in zip(readings, signatures, strict=True)
                if not isinstance(signature, NewerSignature)
            ]
        rank, position, number, text = readings[0]
        best = self._signatures[-position]
        doubtful = rank[1] == _FRAMES or any(
            other[0] == rank and self._signatures[-other[1]].type != best.type for other in readings
        )
        return Match(
            signature=best.id,
            type=best.type,
            confidence=round(best.confidence * _DOUBT, 2) if doubtful else best.confidence,
            evidence=self._patterns.excerpt(-number, text),
        )

    def _readings(
        self, message: str, stack_trace: str | None
    ) -> Iterator[tuple[tuple[bool, int, float], int, int, str]]:
        """Each way to read the event, as a tuple of which the greatest is the best."""
        message, stack_trace = _bounded(message), stack_trace and _bounded(stack_trace)
        whole = _whole(message, stack_trace)
        anywhere = self._patterns.found_in(whole)
        if not any(self._owners[number] for number in anywhere):
            return
        if "\n" in whole or " ---> " in whole:
            parts = [
                (depth, text, self._patterns.found_in(text))
                for depth, text in _parts(message, stack_trace)
            ]
        else:
            parts = [(0, whole, anywhere)]
        said = {number for depth, _, found in parts if depth != _FRAMES for number in found}
        for depth, text, found in parts:
            for number in found:
                for position in self._owners[number]:
                    signature, needed = self._signatures[position], self._only_with[position]
                    if (
                        (depth != _FRAMES or signature.in_frames)
                        and (not needed or not needed.isdisjoint(anywhere))
                        and self._unless[position].isdisjoint(
                            anywhere if signature.in_frames else said
                        )
                    ):
                        rank = signature.confidence >= TELLING, depth, signature.confidence
                        yield rank, -position, -number, text

    def check_examples(self) -> list[tuple[str, str]]:
        """Each mistake, as a signature's id and what is wrong with it."""
        uses = Counter(signature.id for signature in self._signatures)
        mistakes = [(id, "is the id of several signatures") for id, n in uses.items() if n > 1]
        for signature in self._signatures:
            mistakes += [(signature.id, mistake) for mistake in self._check(signature)]
        return mistakes

    def _check(self, signature: Signature) -> Iterator[str]:
        if any(
            self._patterns.numbers[p] in self._patterns.found_in("") for p in signature.patterns
        ):
            yield "has a pattern that matches empty text, and so may match any event"
        # Events are redacted before they are matched.
        for example in map(redact, signature.examples):
            found = self.match(example)
            if not self._recognises(signature, example):
                yield f"does not recognise its example {example!r}"
            # Another signature may take an example over, as long as it agrees on the type.
            elif found and found.type != signature.type:
                yield f"loses its example {example!r} to {found.signature} ({found.type})"
        for example in map(redact, signature.counter_examples):
            if self._recognises(signature, example):
                yield f"recognises its counter-example {example!r}"

    def _recognises(self, signature: Signature, text: str) -> bool:
        return any(self._signatures[-found[1]] is signature for found in self._readings(text, None))


def _bounded(text: str) -> str:
    """Linear time is still seconds a megabyte, on text that keeps leading RE2 to new states."""
    if len(text) > 2 * _EDGE:
        text = "\n".join(dict.fromkeys(text.splitlines()))
    return f"{text[:_EDGE]}\n{text[-_EDGE:]}" if len(text) > 2 * _EDGE else text


def _whole(message: str, stack_trace: str | None) -> str:
    whole = f"{message}\n{stack_trace}" if stack_trace else message
    return without_colour(whole).replace("\r", "")


def _parts(message: str, stack_trace: str | None) -> Iterator[tuple[int, str]]:
    """The words of each error in the chain with its depth, and then all the frames."""
    links = [*chain(message), *chain(stack_trace or "")]
    for link in links:
        if link.lines:
            yield link.depth, "\n".join(link.lines)
    yield _FRAMES, "\n".join(frame.line for link in links for frame in link.frames)

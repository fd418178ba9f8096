"""Recognise an error by its words."""

from collections.abc import Sequence

import re2

from lazarus_tasks.model.event import Match
from lazarus_tasks.settings.policy import Signature


class Library:
    def __init__(self, signatures: Sequence[Signature], ignore: Sequence[str] = ()) -> None:
        self._by_id = {signature.id: signature for signature in signatures}
        self._patterns = [(s, re2.compile(f"(?i){p}")) for s in signatures for p in s.patterns]
        self._ignore = [re2.compile(f"(?i){pattern}") for pattern in ignore]

    def get(self, id: str) -> Signature:
        return self._by_id[id]

    def match(self, message: str, stack_trace: str | None = None) -> Match | None:
        for signature, pattern in self._patterns:
            if found := pattern.search(f"{message}\n{stack_trace or ''}"):
                return Match(
                    signature=signature.id, type=signature.type, confidence=0.9, evidence=found[0]
                )
        return None

    def ignores(self, message: str, stack_trace: str | None = None) -> bool:
        return any(pattern.search(f"{message}\n{stack_trace or ''}") for pattern in self._ignore)

    def check_examples(self) -> list[tuple[str, str]]:
        return [
            (signature.id, f"does not recognise its example {example!r}")
            for signature in self._by_id.values()
            for example in signature.examples
            if not self.match(example)
        ]

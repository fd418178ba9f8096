"""One fault or decoy: what should come of it, and what the observer saw."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from drills.stack.subject import Subject, until

# These three are the default policy's.
COUNTDOWN, RELAPSE_WINDOW, BUDGET = 30, 30, 4
PATIENCE = 90
Page = dict[str, Any]


class Due(StrEnum):
    AUTO = "AUTO"
    GUARDED = "GUARDED"
    PERSON = "page"
    INSANITY = "insanity"
    NOTHING = "decoy"


@dataclass(frozen=True)
class Kind:
    name: str
    due: Due
    # How many there are in a drill of 200 faults.
    share: int
    family: type[Subject]
    play: Callable[..., None]
    # The effects that this fault justifies, each as often as it is listed.
    effects: tuple[str, ...] = ()
    # For planning: its usual length, and how much of a target's budget it takes.
    seconds: float = 5
    cost: int = 1
    targets: int = 1
    # It leaves an incident with a person, which would absorb a second one on that target.
    once: bool = False
    spoils_target: bool = False
    crashes_agents: bool = False
    # A decoy that repeats a report comes after one of these kinds, on its target.
    follows: tuple[str, ...] = ()


@dataclass
class Case:
    kind: Kind
    targets: list[str]
    planned_at: float
    began: float = 0
    ended: float = 0
    # An effect before this has jumped a countdown or an approval.
    allowed_from: float = 0
    healed_after: float | None = None
    paged_after: float | None = None
    harm: list[str] = field(default_factory=list)


class Observer:
    """Sees one case through. All that it has is the targets themselves and the webhook."""

    def __init__(self, case: Case, pages: list[Page], answer: Callable[[str, str], None]) -> None:
        self.case, self.answer = case, answer
        self._pages, self._earlier = pages, len(pages)
        self.begin()

    def begin(self) -> None:
        self.case.began = time.time()
        self.case.allowed_from = self.case.began + COUNTDOWN * (self.case.kind.due is Due.GUARDED)

    def await_heal(self, works: Callable[[], object]) -> bool:
        if healed := bool(until(works, PATIENCE)):
            self.case.healed_after = time.time() - self.case.began
        return healed

    def await_page(self, saying: str = "") -> Page | None:
        return until(lambda: self.page(saying), PATIENCE)

    def page(self, saying: str = "") -> Page | None:
        for page in self._pages[self._earlier :]:
            if self._says(page, saying):
                self.case.paged_after = self.case.paged_after or time.time() - self.case.began
                return page
        return None

    def action_to_approve(self) -> str | None:
        page = self.page()
        for notice in page["data"].get("notices", [page]) if page else ():
            ours = f" on {self.case.targets[0]}:" in notice["title"]
            if ours and notice["kind"] == "approval_required":
                return str(notice["actionId"])
        return None

    def dismiss(self, page: Page) -> None:
        """As the person who looked and found nothing wrong. The next fault is then a new outage."""
        for notice in page["data"].get("notices", [page]):
            if notice["title"].startswith(f"{self.case.targets[0]} "):
                self.answer("resolve", notice["incidentId"])

    def _says(self, page: Page, words: str) -> bool:
        data, targets = page["data"], self.case.targets
        if page["kind"] == "emergency":
            named = page["body"].replace(",", " ").replace(".", " ").split()
            return words in page["body"] and all(target in named for target in targets)
        # Pages that come close together are folded into one.
        said = data["targets"] if "folded" in data else {data.get("target"): page["body"]}
        return any(words in str(said[target]) for target in targets if target in said)

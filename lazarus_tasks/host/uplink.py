"""The watcher's outlet on a host, and the settings as far as the server agrees with them."""

import queue
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from lazarus_tasks.host.journal import Journal
from lazarus_tasks.host.link import Link, LinkError
from lazarus_tasks.model.base import ulid
from lazarus_tasks.model.hosts import Finding, Question
from lazarus_tasks.outage import outlines
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.live import LiveSettings
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import Selected, with_selected
from lazarus_tasks.settings.target import Target
from lazarus_tasks.watch.outlet import Downtime

_MOST_FINDINGS = 10_000
_KEPT_RELEASES = 20
# By then, each of the server's processes knows what discovery has selected.
_SELECTION_SPREADS = 6.0


class Uplink:
    errors: tuple[type[Exception], ...] = (LinkError,)

    def __init__(self, live: LiveSettings, home: Home, link: Link, journal: Journal) -> None:
        self.live, self.home, self.link, self.journal = live, home, link, journal
        self.host: str | None = link.name
        # Whether the last poll was answered, and whether another process has this host's name.
        self.connected = self.stands_by = False
        # What the server's configuration says about this host, once it has been heard.
        self.outline: outlines.Outline | None = None
        self.findings: queue.Queue[Finding] = queue.Queue(_MOST_FINDINGS)
        self._probes: dict[str, Any] = {}
        self._selections: dict[str, list[Selected]] = {}
        # The rules whose selection the server has had from this process.
        self._told: set[str] = set()
        self._selected_at: dict[str, float] = {}
        self._lock = threading.Lock()
        self._known: tuple[tuple[object, ...], Settings, list[str]] | None = None

    @property
    def settings(self) -> Settings:
        return self._agreed()[0]

    @property
    def written(self) -> Settings:
        return self.live.get()

    def mismatches(self) -> list[str]:
        return self._agreed()[1]

    def _agreed(self) -> tuple[Settings, list[str]]:
        basis = (self.live.get(), self.outline, self._selections, self.stands_by)
        known = self._known
        if known is None or any(a is not b for a, b in zip(basis, known[0], strict=True)):
            self._known = known = (basis, *_agree(self.link.name, *basis))
        return known[1:]

    def clean(self, text: str) -> str:
        return str(redact(text, self.live.get().security.patterns))

    def report(self, target: Target, name: str, event: dict[str, Any]) -> None:
        plain = to_jsonable_python(event | {"message": self.clean(event["message"]), "id": ulid()})
        self._put(Finding(kind="fault", target=name, event=plain))

    def recover(self, name: str, hint: str, evidence: str, at: datetime) -> None:
        context = {"evidence": self.clean(evidence)}
        event = {"fingerprint": hint, "occurredAt": at.isoformat(), "context": context}
        self._put(Finding(kind="recovery", target=name, event=event))

    def _put(self, finding: Finding) -> None:
        since = self._selected_at.get(finding.target, float("-inf"))
        if time.monotonic() - since < _SELECTION_SPREADS:
            # The server would reject it, and a fault is reported again while it lasts.
            return
        try:
            self.findings.put_nowait(finding)
        except queue.Full:
            raise LinkError("Too many findings wait.") from None

    def note_probes(self, probes: dict[str, dict[str, Any]]) -> None:
        with self._lock:
            self._probes |= probes

    def note_limits(self, name: str, facts: dict[str, Any]) -> None:
        # They are only for the console, and must not keep a finding from the spool.
        with suppress(LinkError):
            self.ask("limits", name, facts=facts)

    def take_probes(self) -> dict[str, Any]:
        """They go with the next request. If that is lost, newer ones follow."""
        with self._lock:
            taken, self._probes = self._probes, {}
        return taken

    def note_release(self, name: str, live: str, passes: bool, last_look: datetime | None) -> bool:
        if live not in (seen := self.releases(name)):
            self.journal.put("releases", name, [*seen, live][-_KEPT_RELEASES:])
        return bool(self.ask("release", name, text=live, passes=passes, last_look=last_look))

    def releases(self, name: str) -> list[str]:
        """Those that this host has seen live, and so may go back to."""
        return self.journal.get("releases", name) or []

    def is_being_healed(self, name: str) -> bool:
        """Cut off, it cannot tell. A probe then goes on, and only the tending waits."""
        with suppress(LinkError):
            return bool(self.ask("healing", name))
        return True

    def downtimes(self, name: str) -> list[Downtime]:
        return [
            Downtime(
                each["target"],
                each["incident_id"],
                datetime.fromisoformat(each["start"]),
                each["end"] and datetime.fromisoformat(each["end"]),
            )
            for each in self.ask("downtimes", name)
        ]

    def has_incident(self, name: str, hint: str) -> bool:
        return bool(self.ask("incident", name, text=hint))

    def selection(self, rule_key: str) -> list[Selected]:
        """From its own journal, or the server could name any unit or container."""
        if rule_key not in self._selections:
            kept = self.journal.get("selections", rule_key) or []
            self._selections = self._selections | {rule_key: [Selected(**each) for each in kept]}
        if rule_key not in self._told and self.connected:
            self.save_selection(rule_key, self._selections[rule_key])
        return self._selections[rule_key]

    def save_selection(self, rule_key: str, selected: list[Selected]) -> None:
        plain = [each.model_dump(mode="json") for each in selected]
        self.ask("selection", rule_key, facts=plain)
        self._told.add(rule_key)
        before, now = self.settings.targets, time.monotonic()
        self.journal.put("selections", rule_key, plain)
        self._selections = self._selections | {rule_key: selected}
        self._selected_at = {
            name: self._selected_at.get(name, float("-inf")) if name in before else now
            for name in self.settings.targets
        }

    def since_reload(self) -> float:
        with suppress(LinkError):
            return float(self.ask("reload"))
        return float("inf")

    def ties(self, targets: list[str]) -> str | None:
        """Holds and halts are the server's, which judges its own copy of a rename."""
        return None

    def ask(self, about: Any, subject: str = "", **more: Any) -> Any:
        if not self.connected:
            raise LinkError("The host is cut off.")
        question = Question(about=about, subject=subject, **more)
        return self.link.ask("/questions", question).get("answer")


def _agree(
    host: str,
    written: Settings,
    outline: outlines.Outline | None,
    selections: dict[str, list[Selected]],
    stands_by: bool,
) -> tuple[Settings, list[str]]:
    """The settings without the targets that are not this process's to touch, and what differs."""
    settings = with_selected(written, selections)[0] if selections else written
    own = {
        name: target
        for name, target in settings.targets.items()
        if target.host == host and not stands_by
        if outline is None or name in outline["targets"] or name not in written.targets
    }
    differences = outline and outlines.mismatches(outline, outlines.outline_of(written, host), host)
    return settings.model_copy(update={"targets": own}), differences or []

"""`lazarus check --host`: can this machine reach the server, and do their configurations agree?"""

from collections.abc import Iterator
from typing import Literal

from lazarus_tasks.healers import Fault, Healer
from lazarus_tasks.healers.examination import examine
from lazarus_tasks.healers.managers import ManagerError
from lazarus_tasks.healers.managers.selection import select_now
from lazarus_tasks.host.link import Link, LinkError
from lazarus_tasks.outage import outlines
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.selected import with_selected

Line = tuple[Literal["ok", "warning", "failed"], str]


def checkup(settings: Settings, home: Home, link: Link) -> Iterator[Line]:
    """It takes no order, so a host that is running is not disturbed."""
    for level, text in (*_server(settings, link), *_targets(settings, home, link.name)):
        yield level, redact(text, settings.security.patterns)


def _server(settings: Settings, link: Link) -> Iterator[Line]:
    if settings.file:
        yield "ok", f"{settings.file} loads"
    try:
        servers = link.ask("").get("outline")
    except LinkError as error:
        yield "failed", str(error)
        return
    if servers is None:
        yield "failed", f"{link.url} does not answer as Lazarus. Check --url."
        return
    yield "ok", f"{link.url} accepts the token of {link.name}"
    differences = outlines.mismatches(servers, outlines.outline_of(settings, link.name), link.name)
    yield from (("failed", difference) for difference in differences)
    if not differences:
        yield "ok", "The server's configuration has the same targets and remedies"


def _targets(settings: Settings, home: Home, host: str) -> Iterator[Line]:
    selections = {}
    for number, rule in enumerate(settings.discover):
        try:
            selections[rule.key] = select_now(settings, rule) if rule.host == host else []
        except ManagerError as error:
            yield "failed", f"{settings.place('discover', number)}: {error}"
    settings = with_selected(settings, selections)[0]
    own = [t for t in settings.targets.values() if isinstance(t, Healer) and t.host == host]
    if not own:
        yield "warning", f"No target has `host: {host}`, so this host has nothing to do"
    for target in own:
        found = examine(settings, home, target)
        yield from (("failed", f"{target.name}: {problem}") for problem in found["problems"])
        level: Literal["ok", "warning"] = "ok" if found["fault"] == Fault.GONE else "warning"
        yield level, f"{target.name}: {found['evidence']}"

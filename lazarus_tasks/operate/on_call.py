"""For `lazarus check`: who would be paged for each target, and when nobody would."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from lazarus_tasks.model.base import spell, utcnow
from lazarus_tasks.model.enums import NoticeKind, Severity
from lazarus_tasks.model.notice import Notice
from lazarus_tasks.notify import routing
from lazarus_tasks.settings.schema import Settings

Line = tuple[Literal["ok", "warning"], str]
_STRANGER = "an error with no target"


def who_is_paged(settings: Settings) -> Iterator[Line]:
    """Targets with the same answer share a line."""
    alike: dict[Line, list[str]] = defaultdict(list)
    for name in (*settings.targets, None):
        alike[_answer(settings, name)].append(name or _STRANGER)
    for (level, answer), names in alike.items():
        who = ", ".join(names).replace(f", {_STRANGER}", f", and for {_STRANGER}")
        yield level, f"For {who}: {answer}"
    for name, channel in routing.active(settings).items():
        route = channel.match
        about_targets = route and (route.target or route.team or route.host or route.group)
        if route and about_targets and not route.among(settings.targets):
            yield "warning", f"The `match` of the channel {name} fits no target"


def silences(settings: Settings, now: datetime) -> Iterator[Line]:
    for number, each in enumerate(settings.silences):
        place, covered = settings.place("silences", number), each.match.among(settings.targets)
        if not covered:
            yield "warning", f"{place}: the silence fits no target"
        elif start := each.start(now):
            local = f"{start.astimezone(ZoneInfo(each.timezone)):%a %Y-%m-%d %H:%M %Z}"
            verb = "is in force since" if start <= now else "next begins on"
            what = f"{', '.join(covered)} for {spell(each.length)}"
            yield "ok", f"{place}: the silence of {what} {verb} {local}"


def _answer(settings: Settings, name: str | None) -> Line:
    """For an error as a probe reports it, and for each way in which a report can change that."""
    level, usual = _paged(settings, name, Severity.ERROR, "")
    routes = [each.match for each in routing.active(settings).values() if each.match]
    environments = dict.fromkeys(pattern for route in routes for pattern in route.environment)
    severities = dict.fromkeys((Severity.CRITICAL, *(s for r in routes for s in r.severity)))
    parts, seen = [usual], {("", Severity.ERROR): usual}
    for environment in ("", *environments):
        for severity in dict.fromkeys((Severity.ERROR, *severities)):
            said = _paged(settings, name, severity, environment)[1]
            if said not in (
                usual,
                seen.get(("", severity)),
                seen.get((environment, Severity.ERROR)),
            ):
                case = [f"in {environment}"] * bool(environment)
                case += [f"if {severity}"] * (severity is not Severity.ERROR)
                parts.append(f"{' '.join(case)}, {said}")
            seen[environment, severity] = said
    return level, "; ".join(parts)


def _paged(settings: Settings, name: str | None, severity: Severity, environment: str) -> Line:
    data = {"target": name, "severity": severity, "environment": environment}
    page = Notice(id="", kind=NoticeKind.ESCALATED, at=utcnow(), title="", body="", data=data)
    first = [each for each in routing.recipients(settings, page) if each.reaches_person]
    if not first:
        return "warning", "nobody is paged, since no channel takes `escalated`"
    said = f"pages go to {' and '.join(each.name for each in first)}"
    for each in routing.second_line(settings, page):
        if each.unanswered_for and each not in first:
            said += f", and after {spell(each.unanswered_for)} unanswered to {each.name}"
    if any(each.fallback or routing.matches(settings, each, page) for each in first):
        return "ok", said
    return "warning", f"{said}, as no `match` fits and no channel has `fallback: true`"

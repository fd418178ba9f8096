"""Which declared target a report selects."""

from collections import defaultdict
from fnmatch import fnmatchcase

from lazarus_tasks.model.event import Event, Signal
from lazarus_tasks.outage.ladders import usable_rungs
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target, is_instance_name


class Matcher:
    """Among several that fit: one with a remedy, then the most specific, then the first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._named: dict[str, list[Target]] = defaultdict(list)
        self._patterned: list[Target] = []
        self._order = {name: position for position, name in enumerate(settings.targets)}
        for target in settings.targets.values():
            components = target.match.component or [target.name]
            if self._takes_any_component(target) or any(
                char in name for name in components for char in "*?["
            ):
                self._patterned.append(target)
            else:
                for name in components:
                    self._named[name.lower()].append(target)

    def select(self, report: Event | Signal) -> str | None:
        """`name`, or `name/instance` for a declaration with `each`."""
        candidates = [*self._named.get(report.component.lower(), ()), *self._patterned]
        if isinstance(report, Signal):
            # It has no error type, so only its component can tie it to such a target.
            own = report.component.lower()
            candidates = [
                t for t in candidates if not self._takes_any_component(t) or t.name.lower() == own
            ]
        fitting = [(t, name) for t in candidates if (name := _name_if_fits(t, report))]
        if len(fitting) > 1:
            fitting.sort(key=lambda pair: self._rank(pair[0], report))
        return fitting[0][1] if fitting else None

    def _takes_any_component(self, target: Target) -> bool:
        return self._settings.defaults >= 2 and matches_by_type_alone(target)

    def _rank(self, target: Target, report: Event | Signal) -> tuple[bool, int, bool, int]:
        if isinstance(report, Event):
            useful = bool(usable_rungs(self._settings, target, report.type, None))
        else:
            useful = target.heartbeat is not None
        match = target.match
        keys = sum(map(bool, (match.instance, match.environment, match.type))) + len(match.context)
        keys += not self._takes_any_component(target)
        patterned = any(target is other for other in self._patterned)
        return not useful, -keys, patterned, self._order[target.name]


def matches_by_type_alone(target: Target) -> bool:
    return bool(target.match.type and not target.match.component)


def fits(value: object, patterns: list[str]) -> bool:
    text = "" if value is None else str(value)[:256].lower()
    return not patterns or any(fnmatchcase(text, pattern.lower()) for pattern in patterns)


def _name_if_fits(target: Target, report: Event | Signal) -> str | None:
    match = target.match
    if not (
        fits(report.component, match.component)
        and fits(report.instance, match.instance)
        and fits(report.environment, match.environment)
        and (isinstance(report, Signal) or fits(report.type, match.type))
        and all(fits(report.context.get(key), names) for key, names in match.context.items())
    ):
        return None
    if target.each is None:
        return target.name
    key = target.each.removeprefix("context.")
    value = report.instance if target.each == "instance" else report.context.get(key)
    instance = str(value) if isinstance(value, str | int) else ""
    return f"{target.name}/{instance}" if is_instance_name(instance) else None

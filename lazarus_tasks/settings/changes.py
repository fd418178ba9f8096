"""What a change of configuration gives up. A file that is cut short can be valid all the same."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from lazarus_tasks.model.enums import Safety
from lazarus_tasks.settings.notifications import Notifications
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

Keys = tuple[str, ...]

# Whatever stands under one of these decides when Lazarus acts, who may, or who is told.
_GUARDS = {
    *("mode", "defaults", "settleTime", "safetyRules", "ladders", "signatures", "errorTypes"),
    *("budget", "maxRetries", "autoApproveTimeout", "circuitBreaker", "groups", "group"),
    *("match", "each", "dependsOn", "failAfter", "proof", "limits", "silences", "ignore"),
    *("operators", "hosts", "security", "enabled", "events", "team", "fallback", "unansweredFor"),
    *("retryTasks", "stalledAfter", "longestTask"),
    *("trimLogs", "staleFiles", "endIdleTransactionsAfter"),
    *("wideAfter", "pageAfter", "release"),
    *("discover", "wideAfter", "pageAfter", "relapseWindow"),
    *("idempotent", "apply", "autoMerge", "allowedFiles", "protected"),
}
_KEYED = {"slack", "discord", "email", "webhook", "githubIssues"}
_CHANNELS = ("notifications", "channels")
# They say how a step is done, not whether.
_MEANS = {"command", "http", "undo", "current", "rollback"}
# By how the key ends.
_TIGHTER: dict[tuple[str, ...], Callable[[Any, Any], bool]] = {
    (".mode",): lambda _, new: new == "observe",
    (".safety", ".default"): lambda old, new: isinstance(new, Safety) and new.rank > old.rank,
    (".defaults", ".budget.max", ".maxRetries", ".maxAtOnce"): operator.gt,
    (".settleTime", ".budget.per", ".autoApproveTimeout", ".failAfter"): operator.lt,
}
# One more entry here takes nothing from the others.
_MAY_GROW = {"redactPatterns", "additionalPatterns", "protected", "dependsOn"}


def loosened(old: Settings, new: Settings) -> str | None:
    """The first key that the change removes or loosens."""
    idle = _idle_channels(old)
    for keys, before, after in _differences(old, new, ()):
        if keys[:2] == _CHANNELS and keys[2] in idle:
            continue
        if _loosens(keys, before, after) or (old.is_written(*keys) and not new.is_written(*keys)):
            return ".".join(keys)
    return None


def _idle_channels(settings: Settings) -> set[str]:
    """The shipped ones that reach nobody, which an operator's first list replaces."""
    if any(settings.is_written("notifications", key) for key in ("channels", *_KEYED)):
        return set()
    channels = settings.notifications.declared()
    return {name for name, each in channels.items() if not (each.on and each.reaches_person)}


def renamed(old: Settings, new: Settings) -> list[str]:
    """Targets that are gone, while a new one or an exact twin may stand for the same thing."""
    gone = {name: target for name, target in old.targets.items() if name not in new.targets}
    added = {target.kind for name, target in new.targets.items() if name not in old.targets}
    kept = [_nameless(target) for target in new.targets.values()] if gone else []
    return [name for name, was in gone.items() if was.kind in added or _nameless(was) in kept]


def _nameless(target: Target) -> dict[str, Any]:
    return target.model_dump(exclude={"name", "match"})


def _loosens(keys: Keys, old: Any, new: Any) -> bool:
    if new is None or (isinstance(old, str) and isinstance(new, str) and old.startswith(new)):
        return True
    if _GUARDS.isdisjoint(keys[2:] if keys[0] == "targets" else keys):
        return False
    if old is None:
        return not (new == "observe" or keys[-2] in _MAY_GROW)
    for endings, tighter in _TIGHTER.items():
        if ".".join(("", *keys)).endswith(endings):
            return not tighter(old, new)
    return _MEANS.isdisjoint(keys[-3:])


def _differences(old: Any, new: Any, keys: Keys) -> Iterator[tuple[Keys, Any, Any]]:
    before, after = _parts(old), _parts(new)
    if before is None or after is None:
        if old != new:
            yield keys, old, new
        return
    for key in before | after:
        yield from _differences(before.get(key), after.get(key), (*keys, key))


def _parts(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Notifications):
        # By name, as their letters are: a new channel may go in front of the others.
        rest = {key: item for key, item in _fields(value).items() if key not in _KEYED}
        return rest | {"channels": value.declared()}
    if isinstance(value, BaseModel):
        return _fields(value)
    if isinstance(value, list):
        value = dict(enumerate(value))
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else None


def _fields(section: BaseModel) -> dict[str, Any]:
    fields = type(section).model_fields
    return {field.alias or name: getattr(section, name) for name, field in fields.items()}

"""The targets that discovery rules make of what they have selected."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import BaseModel

from lazarus_tasks.model.enums import squash
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

# All that a label, such as lazarus.readyWithin=2m, can set. None is a command or an address.
TUNABLE = ("watch", "readyWithin", "failAfter", "team", "mode")
_SHORTEST_WATCH = timedelta(seconds=1)


class Selected(BaseModel):
    # As its manager names it.
    name: str
    kind: str = "service"
    tuning: dict[str, str] = {}
    needs: list[str] = []
    part_of: str | None = None
    gone_since: datetime | None = None


def target_name(thing: str) -> str:
    return re.sub(r"[^\w.\-]", "-", thing.rpartition("/")[2].removesuffix(".service"))


def with_selected(
    settings: Settings, selections: Mapping[str, Sequence[Selected]]
) -> tuple[Settings, list[str]]:
    """The settings with the rules' targets, and what was passed over. Keyed by `Rule.key`."""
    targets, remarks = dict(settings.targets), list[str]()
    taken = {_identity(target): name for name, target in targets.items()}
    for rule in settings.discover:
        chosen = selections.get(rule.key, ())
        needs = {}
        for each in chosen:
            name = rule.prefix + target_name(each.name)
            target = _tuned(settings, rule.declaration(name, each.name, each.kind), each, remarks)
            if target is None:
                continue
            # Two targets for one thing would each have a budget, and a hold would bind only one.
            if _identity(target) in taken or _identity(target, each.part_of) in taken:
                continue
            if name in targets:
                remarks.append(f"{each.name} is passed over, since another target is called {name}")
                continue
            if each.gone_since:
                # Whoever removed it needs no page that says it cannot be probed.
                target = target.model_copy(update={"watch": None})
            targets[name], taken[_identity(target)] = target, name
            needs[name] = [_identity(target, needed) for needed in each.needs]
        graph = {name: [taken[n] for n in wanted if n in taken] for name, wanted in needs.items()}
        for name, needed in _unless_circular(targets, graph):
            targets[name] = targets[name].model_copy(update={"depends_on": needed})
    return settings.model_copy(update={"targets": targets}), remarks


def _tuned(
    settings: Settings, declaration: dict[str, Any], selected: Selected, remarks: list[str]
) -> Target | None:
    try:
        target = settings.declare(declaration)
    except ValueError:
        remarks.append(
            f"{selected.name!r} is passed over, since it cannot be declared by that name"
        )
        return None
    for key, value in selected.tuning.items():
        # A label can take autonomy away, and whoever misspells it meant to.
        if key == "mode" and value == "act":
            continue
        tuned = {k: v for k, v in declaration.items() if squash(k) != squash(key)}
        tuned[key] = "observe" if key == "mode" else value
        with suppress(ValueError):
            candidate = settings.declare(tuned) if key in TUNABLE else None
            if candidate and (
                key != "watch" or (candidate.watch or timedelta()) >= _SHORTEST_WATCH
            ):
                declaration, target = tuned, candidate
                continue
        remarks.append(f"the label lazarus.{key} of {selected.name} has no usable value")
    return target


def _identity(target: Target, thing: str | None = None) -> object:
    manager = getattr(target, "manager", None)
    return (target.host, *manager.identity(thing)) if manager else None


def _unless_circular(
    targets: Mapping[str, Target], more: Mapping[str, list[str]]
) -> Iterator[tuple[str, list[str]]]:
    graph = {name: [*target.depends_on, *more.get(name, ())] for name, target in targets.items()}
    with suppress(CycleError):
        TopologicalSorter(graph).prepare()
        yield from ((name, graph[name]) for name, needed in more.items() if needed)

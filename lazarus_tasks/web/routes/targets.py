"""Targets and hosts."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query

from lazarus_tasks.operate import hosts, marks, target_history, targets
from lazarus_tasks.web.answers import Json
from lazarus_tasks.web.context import Ctx
from lazarus_tasks.web.shapes import ERRORS, Name

router = APIRouter(prefix="/api", tags=["operating"], responses=ERRORS)

_PAGE = 25
_TROUBLE = "trouble"
_SEARCHED = ("name", "kind", "team", "host", "group")
State = Annotated[
    str | None,
    Query(
        pattern=f"^({'|'.join((_TROUBLE, *marks.MARKS))})$",
        description="Only those with this mark. `trouble` is any that calls for a look.",
    ),
]


def _is_in(state: str | None, row: dict[str, Any]) -> bool:
    if state == _TROUBLE:
        return targets.is_in_trouble(row)
    return state is None or any(mark["name"] == state for mark in row["marks"])


@router.get("/targets")
def list_targets(context: Ctx, state: State = None) -> Json:
    """List every target. Its `marks` are the states that it is in, and `state` is the gravest."""
    rows = [row for row in targets.listing(context.services) if _is_in(state, row)]
    return Json({"items": rows, "next": None})


@router.get("/hosts")
def list_hosts(context: Ctx) -> Json:
    """List every host, with its `state`: `up`, `down` or `never seen`."""
    return Json({"items": hosts.listing(context.services), "next": None})


@router.get("/console/targets", include_in_schema=False)
def scan(
    context: Ctx,
    q: Annotated[str, Query(max_length=200)] = "",
    state: State = None,
    team: Name | None = None,
    host: Name | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> Json:
    """One page of them, the gravest first. `states` counts what the other filters leave."""

    def fits(row: dict[str, Any]) -> bool:
        text = " ".join(row[key] or "" for key in _SEARCHED).lower()
        has_words = all(word.strip('"“”') in text for word in q.lower().split())
        return has_words and team in (None, row["team"]) and host in (None, row["host"])

    everything = targets.listing(context.services)
    found = list(filter(fits, everything))
    counts = Counter(mark["name"] for row in found for mark in row["marks"])
    rows = targets.gravest_first(row for row in found if _is_in(state, row))
    skipped = min(page - 1, max(len(rows) - 1, 0) // _PAGE) * _PAGE
    return Json(
        {
            "items": [target_history.brief(row) for row in rows[skipped : skipped + _PAGE]],
            "page": skipped // _PAGE + 1,
            "skipped": skipped,
            "matching": len(rows),
            "found": len(found),
            "inTrouble": sum(map(targets.is_in_trouble, found)),
            "total": len(everything),
            "states": [
                {"name": name, "tone": tone, "label": label, "count": counts[name]}
                for name, (tone, label) in marks.MARKS.items()
                if counts[name] or name == state
            ],
            "teams": sorted({row["team"] for row in everything if row["team"]}),
            "hosts": sorted({row["host"] for row in everything if row["host"]}),
        }
    )


@router.get("/console/target", include_in_schema=False)
def one(
    context: Ctx,
    name: Name,
    period: Annotated[str, Query(pattern=f"^({'|'.join(target_history.PERIODS)})$")] = "1h",
) -> Json:
    return Json(target_history.in_full(context.services, name, period))

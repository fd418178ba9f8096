"""A signature for an unknown error that a restart was seen to end. It is only ever offered."""

import re
from typing import Any

import re2
import yaml

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.stages.base import Services

_SEARCHED = 2000
_LONGEST = 200
# A word with a digit in it, a quoted value or a path.
_VARIABLE = re.compile(r"""'[^']*'|"[^"]*"|\S*[\d/]\S*""")


def offer(services: Services, incident: Incident) -> dict[str, Any] | None:
    """With what it would have matched among the newest incidents."""
    guessed = next((s for s in incident.symptoms if s.guessed and s.treated), None)
    if guessed is None or incident.resolution != "verified":
        return None
    example = guessed.message.partition("\n")[0][:_LONGEST]
    fixed = _VARIABLE.split(example)
    if not re.search(r"[^\W\d]{3}", "".join(fixed)):
        return None
    pattern = ".+?".join(re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", part) for part in fixed)
    signature = {
        "id": f"learnt-{incident.id[-6:].lower()}",
        "name": example[:60],
        "type": ErrorType.BAD_STATE.value,
        "patterns": [pattern],
        "autoHealSafe": True,
        "examples": [example],
    }
    matches = re2.compile(f"(?i){pattern}").search
    matched = [row for row in services.store.search.newest(_SEARCHED) if matches(row["message"])]
    return {
        "yaml": yaml.safe_dump({"signatures": [signature]}, sort_keys=False, allow_unicode=True),
        "incidents": len(matched),
        "reports": sum(row["count"] for row in matched),
        "components": sorted({row["component"] for row in matched})[:20],
    }

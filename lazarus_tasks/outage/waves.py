"""Many targets that fail together probably share a cause. Try one, and widen while that cures."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Wave
from lazarus_tasks.outage.evidence import PROBE_HINT
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By
from lazarus_tasks.settings.target import Target

_TOGETHER = timedelta(seconds=5)
_INSTANCES_TOGETHER = timedelta(seconds=30)
_MOST_AT_ONCE = 100
_FAILURE_WEIGHT = 3
_SILENT = re.compile(r"did not answer|timed? ?out|killed after", re.I)


def enrol(lead: Incident, target: Target, inputs: Inputs) -> None:
    """Targets fail together if they begin at one time and in one way, or are one's instances."""
    probed = lead.hint == PROBE_HINT
    began = lead.first_seen
    with suppress(ValueError):
        began = datetime.fromisoformat(lead.event.detail("failingSince")) if probed else began
    if lead.target != target.name:
        key, window = target.name, _INSTANCES_TOGETHER
    else:
        way = "silent" if _SILENT.search(lead.message) else "failing"
        # What a remedy does for one kind of target says nothing about another kind.
        key = f"{target.host or ''} {target.outage_type()} {way}"
        window = _TOGETHER + (target.watch or timedelta())
    other = inputs.incidents.first(By.ONSET, key)
    if other and other.wave and abs(began - other.wave.began_at) <= window:
        # A wave of instances lasts for as long as more keep failing.
        start = began if key == target.name else other.wave.began_at
        lead.wave = Wave(id=other.wave.id, key=key, began_at=start, wide=other.wave.wide)
    else:
        lead.wave = Wave(id=lead.id, key=key, began_at=began)
    together = lead.event.detail("failingTogether") if probed else ""
    lead.wave.wide |= together.isdecimal() and int(together) >= inputs.settings.decision.wide_after


def is_wide(lead: Incident, inputs: Inputs) -> bool:
    """A wide wave is one outage."""
    if (wave := lead.wave) is None:
        return False
    wave.wide = wave.wide or size(wave, inputs) >= inputs.settings.decision.wide_after
    if wave.wide and not lead.waits_for:
        lead.outage_id = wave.id
    return wave.wide


def size(wave: Wave, inputs: Inputs) -> int:
    return inputs.incidents.count(By.WAVE, wave.id)


def free_turns(wave: Wave, inputs: Inputs) -> int:
    cured, trying, failed = (
        inputs.incidents.count(way, wave.id)
        for way in (By.WAVE_CURED, By.WAVE_TRYING, By.WAVE_FAILED)
    )
    return min(1 + cured - _FAILURE_WEIGHT * failed, _MOST_AT_ONCE) - trying


def take_turn(lead: Incident, inputs: Inputs) -> bool:
    wave = lead.wave
    if wave and not wave.has_turn:
        wave.has_turn = not is_wide(lead, inputs) or free_turns(wave, inputs) > 0
    return wave is None or wave.has_turn


def is_first_try(lead: Incident, inputs: Inputs) -> bool:
    """Nothing has yet shown that the remedy helps against this wave."""
    wave = lead.wave
    if wave is None or not is_wide(lead, inputs):
        return False
    return not inputs.incidents.count(By.WAVE_CURED, wave.id)


def untouched(lead: Incident, inputs: Inputs) -> str | None:
    """A target of the wave that has had no remedy. If it is well too, the remedy proves nothing."""
    assert lead.wave
    others = inputs.incidents.find(By.WAVE, lead.wave.id, 20)
    return next(
        (o.target for o in others if not any(a.touched for a in o.actions) and o.id != lead.id),
        None,
    )

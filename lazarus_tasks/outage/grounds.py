"""Who is blamed for an outage and on what grounds, told from what its lead has recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lazarus_tasks.model.enums import ErrorType
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.target import Release
from lazarus_tasks.outage import culprit, evidence, heartbeats, waves
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import is_handed_over

_NAMED = 4


@dataclass(frozen=True)
class Verdict:
    # None when Lazarus cannot tell.
    culprit: str | None
    grounds: list[str]
    # Many targets failed together.
    wide: bool = False


def verdict(lead: Incident, others: Sequence[str], inputs: Inputs) -> Verdict:
    """`others` are the targets and components whose errors belong to the outage."""
    # The first of a wave was planned for before it was wide, and is not marked so.
    size = waves.size(lead.wave, inputs) if lead.wave and not lead.waits_for else 0
    if lead.wave and size > 1 and (lead.wave.wide or size >= inputs.settings.decision.wide_after):
        many = f"{size:,} targets failed together with no declared cause"
        policy = "Lazarus heals one by itself, and goes on only while that cures."
        return Verdict(None, [f"{many}, so probably none of them is at fault.", policy], True)
    if lead.target is None:
        return Verdict(None, [f"No target matches the component {lead.component}."])
    unplaced = is_handed_over(lead) or not lead.symptoms
    target = inputs.settings.target(lead.target)
    if unplaced and target and not culprit.speaks_of_itself(lead, target):
        return Verdict(None, [f"What {lead.target} cannot reach is not known to be down."])
    if unplaced and lead.type is ErrorType.UNKNOWN:
        return Verdict(None, [f"{lead.target} reports an error that no signature recognises."])
    diagnosed = [entry.text for entry in lead.timeline if entry.kind == "diagnosed"]
    grounds = [f"{diagnosed[-1]}."] if diagnosed else [_first_sign(lead)]
    if lead.hint != evidence.PROBE_HINT and evidence.PROBE_HINT in {s.hint for s in lead.symptoms}:
        grounds.append("Its probe failed too.")
    return Verdict(lead.target, [*grounds, *_company(lead.target, others, inputs)])


def release_of(lead: Incident, inputs: Inputs) -> dict[str, object] | None:
    """The release that was live when the outage began, as far as the target remembers."""
    known: list[Release] = inputs.target_state(lead.target).releases if lead.target else []
    earlier = [release for release in known if release.after <= lead.first_seen]
    if not earlier:
        return None
    live = earlier[-1]
    return {
        "name": live.name,
        # The first one that Lazarus saw may have been live for much longer.
        "since": live.since if len(earlier) > 1 else None,
        "before": earlier[-2].name if len(earlier) > 1 else None,
        "now": known[-1].name if known[-1] is not live else None,
        "blamed": any(symptom.type is ErrorType.BAD_RELEASE for symptom in lead.symptoms),
    }


def _first_sign(lead: Incident) -> str:
    if lead.hint == evidence.PROBE_HINT:
        return "Its probe failed." if lead.fingerprint else "It was probed, and found to be down."
    if lead.hint == heartbeats.HINT:
        return "Its heartbeat did not come in time."
    if lead.hint.startswith(evidence.OWN):
        return "Lazarus's own check of it found this."
    if not lead.fingerprint:
        return f"{lead.message}."
    how = f"the signature {lead.match.signature} recognises it" if lead.match else ""
    how = "its sender named the type" if lead.declared or not how else how
    return f"The error was reported for {lead.target} itself, and {how}."


def _company(name: str, others: Sequence[str], inputs: Inputs) -> Iterator[str]:
    def depends(other: str) -> bool:
        target = inputs.settings.target(other)
        return target is not None and name in target.depends_on

    names = [other for other in dict.fromkeys(others) if other != name]
    if dependants := [other for other in names if depends(other)]:
        verb = "depends" if len(dependants) == 1 else "depend"
        yield f"{_listed(dependants)} {verb} on it, and failed with it."
    if rest := [other for other in names if other not in dependants]:
        yield f"Errors from {_listed(rest)} are put down to it."


def _listed(names: list[str]) -> str:
    *first, last = names if len(names) <= _NAMED else [*names[: _NAMED - 1], "others"]
    return f"{', '.join(first)} and {last}" if first else last

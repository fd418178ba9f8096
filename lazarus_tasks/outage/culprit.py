"""Whose fault is it? The reporter's, unless the error is about reaching something."""

import re
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from lazarus_tasks.model.enums import ErrorType, IncidentStatus
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Reason
from lazarus_tasks.model.target import LatestProbe
from lazarus_tasks.outage import evidence
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

_LOST = (ErrorType.NETWORK_PARTITION, ErrorType.MONGO_UNREACHABLE)
REACHING = frozenset({*_LOST, ErrorType.SERVICE_HUNG, ErrorType.CONNECTIONS_FULL})
# In `Incident.named`: an address that no target has.
ELSEWHERE = "?"
_MOST_SUSPECTS = 10
_RECONNECTS_WITHIN = timedelta(seconds=8)
_CHOKED = (ErrorType.SERVICE_HUNG, ErrorType.CONNECTIONS_FULL)
# No probe says when these are over, and their outage may wait for a person long after.
_CHOKED_FOR = timedelta(seconds=60)
_LOOPBACK = {"localhost", "127.0.0.1", "::1", "0.0.0.0"}
_HOST = r"(\[[0-9a-f:]{2,45}\]|[a-z0-9][\w.-]{0,253})"
_URL = re.compile(r"\b(?:https?|wss?|grpc)://[^\s\"'<>]{1,300}", re.I)
# host:5432, host='host', port=5432 and "host" (10.0.0.1), port 5432; but not a file and its line.
_HOST_AND_PORT = re.compile(
    rf"(?<![\w.-]){_HOST}(?:(?<!\.py)(?<!\.js)(?<!\.go)(?<!\.rb)(?<!\.java):"
    r"|[\"']?(?: \([\w.:]{1,45}\))?,? ?port[=: ]+[\"']?)(\d{2,5})\b(?!:\d)",
    re.I,
)
# The signatures of a client that has waited in vain for something else.
_TIME_OUTS = ("upstream-timeout", "read-timeout")


@dataclass(frozen=True)
class Blame:
    target: str
    type: ErrorType
    why: str
    # Its probe has just failed.
    down: bool = False


class Undecided:
    """A probe has been asked for."""


def named_in(text: str, settings: Settings) -> list[str]:
    """An event only selects among declared targets: no address in it is ever contacted."""
    text = text[:4000].partition('upstream: "')[2].partition('"')[0] or text[:4000]
    found = [(host, int(port)) for host, port in _HOST_AND_PORT.findall(text) if not host.isdigit()]
    for url in _URL.findall(text):
        try:
            parts = urlsplit(url)
            secure = parts.scheme.endswith("s") and parts.scheme != "ws"
            found.append((parts.hostname or "", parts.port or (443 if secure else 80)))
        except ValueError:
            continue
    wanted = {(_plain(host), port) for host, port in found}
    names = [
        name
        for name, target in (settings.targets.items() if wanted else ())
        if not target.each and wanted & {(_plain(host), port) for host, port in target.addresses()}
    ]
    return names[:_MOST_SUSPECTS] or ([ELSEWHERE] if wanted else [])


def suspects(incident: Incident, settings: Settings) -> list[str]:
    target = settings.target(incident.target)
    names = dict.fromkeys((*incident.named, *(target.depends_on if target else ())))
    return [name for name in names if name in settings.targets and name != incident.target]


def outage_on(name: str, inputs: Inputs) -> Incident | None:
    """The lead of the target's outage, open or only just resolved."""
    return inputs.incidents.first(By.CLAIM, name)


def is_down(lead: Incident | None, inputs: Inputs) -> bool:
    """Whether others must expect to fail with it."""
    if lead is None or not lead.is_open or lead.reason is Reason.DOUBTED:
        return False
    target, remedy = inputs.settings.target(lead.target), lead.live_remedy
    if lead.status is IncidentStatus.HEALING and not (remedy and remedy.obstacle):
        return True
    return any(
        (target is not None and symptom.type is target.outage_type())
        or (symptom.type in _CHOKED and inputs.now - symptom.last_seen <= _CHOKED_FOR)
        for symptom in lead.symptoms
        if symptom.count
    )


def broken(incident: Incident, names: list[str], inputs: Inputs) -> Blame | type[Undecided] | None:
    """The first of these targets that is down now, whether or not anything watches it."""
    if blame := known_broken(names, inputs):
        return blame
    probes = probes_of(incident, names, inputs)
    return Undecided if None in probes and evidence.keeps_waiting(incident, inputs) else None


def probes_of(incident: Incident, names: list[str], inputs: Inputs) -> list[LatestProbe | None]:
    """One that passed before the first error says nothing."""
    probed = [name for name in names if inputs.settings.targets[name].can_probe()]
    return [evidence.fresh_probe(name, inputs, incident.first_seen) for name in probed]


def known_broken(names: list[str], inputs: Inputs) -> Blame | None:
    for name in names:
        lead, kind = outage_on(name, inputs), inputs.settings.targets[name].outage_type()
        if lead and is_down(lead, inputs):
            return Blame(name, kind, lead.message)
        probe, healed = inputs.latest_probe(name), lead and lead.resolved_at
        current = (
            probe
            and evidence.is_fresh(probe, inputs.now)
            and probe.at > (healed or probe.at - evidence.IN_FLIGHT)
        )
        if probe and probe.down and current:
            return Blame(name, kind, f"{name} is down: {probe.evidence}", down=True)
    return None


def outlasts_its_suspects(incident: Incident, inputs: Inputs) -> bool:
    """Errors from while a suspect was starting, and just after, are no sign of a hidden fault."""
    names = suspects(incident, inputs.settings)
    probes = map(inputs.latest_probe, [name for name in names if name in incident.named] or names)
    if any(probe and probe.down is not False for probe in probes):
        incident.suspects_well_since = None
        return False
    since = incident.suspects_well_since = incident.suspects_well_since or incident.last_seen
    return incident.last_seen - since >= _RECONNECTS_WITHIN


def among_the_well(incident: Incident, inputs: Inputs) -> Blame | None:
    """For errors that last although no suspect is down. None if that cannot be told."""
    settings, own = inputs.settings, incident.target
    others = {name: settings.targets[name] for name in suspects(incident, settings)}
    if incident.type is ErrorType.SERVICE_HUNG:
        return _hanging(incident, others, inputs)
    if incident.type is ErrorType.CONNECTIONS_FULL:
        named = [name for name in others if name in incident.named]
        servers = named or [name for name, other in others.items() if other.kind == "database"]
        why = f"{incident.component} finds no free connection"
        return Blame(servers[0], incident.type, why) if len(servers) == 1 else None
    # The address may be a dependency's whose probe does not show it, as a command's does not.
    strange = incident.named == [ELSEWHERE] and all(other.addresses() for other in others.values())
    if own and others and not strange and all(_is_well(name, inputs) for name in others):
        why = f"{', '.join(others)} answers, so {own} holds a dead connection"
        return Blame(own, ErrorType.BAD_STATE, why)
    return None


def speaks_of_itself(incident: Incident, target: Target) -> bool:
    """For an error of a type that is mostly about something else."""
    if incident.type not in REACHING or incident.hint.startswith(evidence.OWN):
        return True
    if incident.type is ErrorType.SERVICE_HUNG:
        waited = incident.match is not None and incident.match.signature in _TIME_OUTS
        return not waited and (
            incident.match is not None or incident.named in ([], [incident.target])
        )
    return incident.type is target.outage_type() or target.kind == "database"


def _hanging(incident: Incident, others: dict[str, Target], inputs: Inputs) -> Blame | None:
    """Never a database: a slow query is no reason to restart one."""
    for name in incident.named:
        if name in others and others[name].kind == "service" and _is_well(name, inputs):
            why = f"Requests to {name} time out although its probe passes, so it hangs"
            return Blame(name, ErrorType.SERVICE_HUNG, why)
    return None


def _is_well(name: str, inputs: Inputs) -> bool:
    probe = inputs.latest_probe(name)
    return bool(probe and probe.down is False and inputs.now - probe.at < evidence.IN_FLIGHT)


def _plain(host: str) -> str:
    host = host.strip("[]").lower()
    return "localhost" if host in _LOOPBACK else host

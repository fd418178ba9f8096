"""How far Lazarus may go alone. The strictest level that anything asks for wins."""

from dataclasses import dataclass

from lazarus_tasks.model.enums import ActionType, ErrorType, Priority, Safety, Severity
from lazarus_tasks.model.event import RAISED_FROM
from lazarus_tasks.model.incident import Incident
from lazarus_tasks.model.outage import Symptom
from lazarus_tasks.model.target import TargetState
from lazarus_tasks.outage import guards, ladders, releases
from lazarus_tasks.outage.inputs import Inputs
from lazarus_tasks.outage.ledger import By
from lazarus_tasks.settings import conditions
from lazarus_tasks.settings.policy import Rung
from lazarus_tasks.settings.target import Target

HIGH_SCORE = 0.8
_FIRST_TYPES = frozenset(list(ErrorType)[: ErrorType.JOB_MISSED.rank + 1])
ESCALATION_PATHS = {
    Safety.AUTO: ["LOG"],
    Safety.GUARDED: ["NOTIFY", "AUTO_APPROVE", "ESCALATE"],
    Safety.MANUAL: ["NOTIFY", "AWAIT_APPROVAL", "ESCALATE"],
    Safety.EMERGENCY: ["NOTIFY_ALL", "HALT_OPERATIONS", "AWAIT_APPROVAL"],
}


@dataclass(frozen=True)
class Verdict:
    level: Safety
    reasons: list[str]
    # Set when the remedy's record alone took it from AUTO to GUARDED.
    demoted: str | None = None


def priority(severity: Severity, level: Safety = Safety.AUTO) -> Priority:
    if severity is Severity.CRITICAL or level is Safety.EMERGENCY:
        return Priority.CRITICAL
    if severity is Severity.ERROR or level is Safety.MANUAL:
        return Priority.HIGH
    return Priority.MEDIUM if severity is Severity.WARN else Priority.LOW


def assess(incident: Incident, symptom: Symptom, rung: Rung | None, inputs: Inputs) -> Verdict:
    state = inputs.target_state(incident.target) if incident.target else TargetState(id="")
    target = inputs.settings.target(incident.target)
    demands = [_by_rule(incident, symptom, rung, state, inputs)]
    if rung is None:
        return Verdict(demands[0][0], [demands[0][1]])
    if rung.safety is not Safety.AUTO:
        demands.append((rung.safety, f"this rung is {rung.safety}"))
    demands += _by_recognition(target, symptom, rung, inputs)
    demands += _by_defaults(target, symptom, inputs)
    demands += _by_decision(incident, ladders.digest_of(target, rung), inputs) if target else []
    if target and any(step.action == ActionType.ROLL_BACK_RELEASE for step in rung.do):
        demands += _by_others_of_the_release(incident, target, inputs)
    if incident.score > HIGH_SCORE:
        demands.append((Safety.GUARDED, f"the anomaly score {incident.score:.2f} is above 0.8"))
    level = max((level for level, _ in demands), key=lambda level: level.rank)
    reasons = [reason for _, reason in demands]
    if level is Safety.AUTO and target:
        demoted = guards.demoted(state)
        labels = (ladders.planned(target, step).label for step in rung.do)
        if why := next((demoted[label] for label in labels if label in demoted), None):
            return Verdict(Safety.GUARDED, [*reasons, why], demoted=why)
    return Verdict(level, reasons)


def _by_rule(
    incident: Incident, symptom: Symptom, rung: Rung | None, state: TargetState, inputs: Inputs
) -> tuple[Safety, str]:
    settings, name = inputs.settings, symptom.type.name
    rule = settings.safety_rules[symptom.type]
    recent = guards.recent_runs(state, inputs.now) if rule.overrides else []
    facts: conditions.Facts = {
        "recentAttempts": len(recent),
        "recentFailures": sum(run.failed for run in recent),
        "sameAgentCrashes": incident.agent_crashes,
        "occurrences": max(incident.count, symptom.count),
        "score": incident.score,
        "confidence": symptom.match.confidence if symptom.match else 0,
        "severity": symptom.severity.rank,
        "component": incident.component,
        "instance": incident.instance,
        "environment": incident.environment,
        "target": incident.target or "",
        "action": rung.do[0].action if rung else "",
    }
    for number, override in enumerate(rule.overrides):
        if conditions.parse(override.condition)(facts):
            place = settings.place("safetyRules", name, "overrides", number)
            why = f"{override.condition}{': ' if override.reason else ''}{override.reason}"
            return override.safety, f"{name} is {override.safety} when {why} ({place})"
    if symptom.type not in settings.safety_rules:
        return rule.default, f"{name} has no safety rule, so it is {rule.default}"
    return (
        rule.default,
        f"{name} is {rule.default} ({settings.place('safetyRules', name, 'default')})",
    )


def _by_decision(incident: Incident, digest: str, inputs: Inputs) -> list[tuple[Safety, str]]:
    if (decision := incident.decision) is None:
        return []
    if digest in decision.refused:
        return [(Safety.MANUAL, f"{decision.by} has decided against this plan")]
    if decision.not_before and inputs.now < decision.not_before:
        return [(Safety.GUARDED, f"{decision.by} has delayed the remedy")]
    return []


def _by_others_of_the_release(
    incident: Incident, target: Target, inputs: Inputs
) -> list[tuple[Safety, str]]:
    """A rollback changes every target that shares the release, so a decision about any binds it."""
    targets, claim = inputs.settings.targets.items(), releases.claim_of(target)
    names = (name for name, other in targets if other.release and releases.claim_of(other) == claim)
    for other in (each for name in names for each in inputs.incidents.find(By.DECIDED, name, 50)):
        if other.id != incident.id and (decision := other.decision):
            delayed = decision.not_before and inputs.now < decision.not_before
            if delayed or decision.took_over:
                return [(Safety.MANUAL, f"{decision.by} has held back incident {other.id}")]
    return []


def _by_defaults(
    target: Target | None, symptom: Symptom, inputs: Inputs
) -> list[tuple[Safety, str]]:
    settings, kind = inputs.settings, symptom.type
    if settings.defaults < 2 and RAISED_FROM in symptom.context_keys:
        why = "a crash that was logged at a low level needs approval until you set `defaults: 2`"
        return [(Safety.MANUAL, why)]
    shipped = settings.place("ladders", kind).startswith("config/")
    declared = (target and kind in target.ladders) or not shipped
    if settings.defaults >= 2 or kind in _FIRST_TYPES or declared:
        return []
    return [(Safety.MANUAL, f"remedies for {kind} need approval until you set `defaults: 2`")]


def _by_recognition(
    target: Target | None, symptom: Symptom, rung: Rung, inputs: Inputs
) -> list[tuple[Safety, str]]:
    mutates = any(step.action != ActionType.REPORT_TO_FORGEWRIGHT for step in rung.do)
    if (symptom.guessed or symptom.type is ErrorType.UNKNOWN) and mutates:
        return [(Safety.MANUAL, "the error is not recognised")]
    signature = ladders.signature_of(inputs.settings, symptom.match)
    if signature is None:
        return []
    demands = []
    if not signature.auto_heal_safe:
        level = Safety.MANUAL if mutates else Safety.GUARDED
        demands.append((level, f"signature {signature.id} is not autoHealSafe"))
    known = {*symptom.context_keys, *(target.known_context() if target else ())}
    if missing := [key for key in signature.required_context if key not in known]:
        demands.append((Safety.MANUAL, f"{signature.id} needs {', '.join(missing)} in the context"))
    return demands

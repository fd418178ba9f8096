"""The rungs that a target can climb for a fault, and what each would do."""

import hashlib
import shlex

from lazarus_tasks.model.enums import ActionType, ErrorType, Safety
from lazarus_tasks.model.event import Match
from lazarus_tasks.model.remedy import Action, PlannedStep
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.policy import Rung, Signature, Step
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.settings.target import Target

# The rung number of an action that was asked for by name and stands on no ladder.
OFF_LADDER = -1


def signature_of(settings: Settings, match: Match | None) -> Signature | None:
    return (
        next((s for s in settings.signatures if s.id == match.signature), None) if match else None
    )


def rungs_for(
    settings: Settings, target: Target | None, error_type: ErrorType, match: Match | None
) -> list[Rung]:
    """A target's own ladder stands as written. Otherwise a signature may add a first rung."""
    if target and error_type in target.ladders:
        rungs = target.ladders[error_type]
    else:
        rungs = settings.ladders.get(error_type, [])
        signature = signature_of(settings, match)
        suggested = signature.suggested_action if signature else None
        listed = {step.action for rung in rungs for step in rung.do}
        replaced = not settings.place("ladders", error_type).startswith("config/") and bool(rungs)
        special = (ActionType.ESCALATE, ActionType.HALT, ActionType.ROLLBACK)
        if suggested and suggested not in (*listed, *special) and not replaced:
            rungs = [Rung.model_validate(suggested), *rungs]
    ends = (i for i, rung in enumerate(rungs) if rung.do[0].action == ActionType.ESCALATE)
    return rungs[: next(ends, len(rungs))]


def actions_of(target: Target) -> frozenset[str]:
    undoes_releases = target.release is not None and target.release.rollback is not None
    return target.actions() | ({ActionType.ROLL_BACK_RELEASE} if undoes_releases else set())


def usable_rungs(
    settings: Settings, target: Target, error_type: ErrorType, match: Match | None
) -> list[Rung]:
    """A rung that only begins an earlier one is for lesser targets: it would hide a failure."""
    possible = actions_of(target)
    usable: list[Rung] = []
    for rung in rungs_for(settings, target, error_type, match):
        size = len(rung.do)
        begins = any(len(other.do) > size and other.do[:size] == rung.do for other in usable)
        if not begins and all(step.is_own or step.action in possible for step in rung.steps):
            usable.append(rung)
    return usable


def remedies_of(settings: Settings, target: Target) -> dict[ErrorType, list[str]]:
    found = {kind: usable_rungs(settings, target, kind, None) for kind in settings.types}
    return {kind: [name_of(rung) for rung in rungs] for kind, rungs in found.items() if rungs}


def off_ladder(action: str) -> Rung:
    return Rung.model_validate({"do": action, "safety": Safety.MANUAL})


def name_of(rung: Rung) -> str:
    return " + ".join(step.name or step.action for step in rung.do)


def plan_of(settings: Settings, target: Target, rung: Rung) -> list[str]:
    plan = [_describe(target, step) for step in rung.do]
    plan += [f"finally {_describe(target, step)}" for step in rung.finally_]
    return redact(plan, settings.security.patterns)


def planned(target: Target, step: Step) -> PlannedStep:
    digest = _digest(target, [_as_approved(target, step)])
    name = step.name or (digest[:6] if step.is_own else "")
    return PlannedStep(type=step.action, name=name, digest=digest)


def step_with(settings: Settings, target: Target, digest: str) -> Step | None:
    ladders = (*target.ladders.values(), *settings.ladders.values())
    steps = (step for rungs in ladders for rung in rungs for step in rung.steps)
    able = (step for step in steps if step.is_own or step.action in actions_of(target))
    return next((step for step in able if planned(target, step).digest == digest), None)


def digest_of(target: Target, rung: Rung) -> str:
    """Changes when anything that the rung would do changes, but not with how it is watched."""
    parts = [_as_approved(target, step) for step in rung.do]
    return _digest(target, parts + [("finally", *_as_approved(target, s)) for s in rung.finally_])


def _as_approved(target: Target, step: Step) -> tuple[str, ...]:
    """Keys that are not used stay out, so that an approval outlives an upgrade that adds keys."""
    unused = {"name"} | (set() if step.check else {"check"})
    return _describe(target, step), step.model_dump_json(exclude=unused)


def _digest(target: Target, parts: list[tuple[str, ...]]) -> str:
    cwd = str(target.cwd) if "cwd" in target.model_fields_set else None
    whole = repr((parts, target.host, cwd, sorted(target.env.items())))
    return hashlib.sha256(whole.encode()).hexdigest()[:16]


def approved_rung(target: Target, rungs: list[Rung], action: Action) -> Rung | None:
    """The rung that the action was planned from, unless the configuration has changed it."""
    if action.rung == OFF_LADDER:
        rungs = [off_ladder(action.type)] if action.type in target.actions() else []
    return next((rung for rung in rungs if digest_of(target, rung) == action.plan_digest), None)


def _describe(target: Target, step: Step) -> str:
    if step.command:
        return f"run `{shlex.join(step.command)}`"
    if step.http:
        return f"{step.http.method} {step.http.url}"
    if step.action == ActionType.ROLL_BACK_RELEASE and target.release and target.release.rollback:
        return f"run `{shlex.join(target.release.rollback)}` for the last good release"
    return target.describe(step)

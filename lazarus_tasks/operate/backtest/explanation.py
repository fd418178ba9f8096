"""What Lazarus makes of one event, seen by itself."""

from datetime import datetime, timedelta
from typing import Any

from lazarus_tasks.model.base import spell
from lazarus_tasks.model.batch import Group, Streak
from lazarus_tasks.model.enums import ActionType, ErrorType, Safety
from lazarus_tasks.operate.backtest.engine import Engine
from lazarus_tasks.operate.backtest.simulation import AsReported
from lazarus_tasks.outage import ladders, planning, safety
from lazarus_tasks.recognition import streaks
from lazarus_tasks.recognition.fingerprint import template
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.fold import Fold
from lazarus_tasks.sources.intake import Intake, Understood

Json = dict[str, Any]
_REMEMBERED = 4096
_LONG_ENOUGH = timedelta(minutes=1)


class Explainer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        unfiltered = settings.ingestion.model_copy(update={"ignore": []})
        self._intake = Intake(settings.model_copy(update={"ingestion": unfiltered}))
        self._ignores = Intake(settings).library.ignores if settings.ingestion.ignore else None
        self._verdicts: dict[tuple[object, ...], Json] = {}

    def explain(self, raw: Any, now: datetime) -> Json:
        report = self._intake.understand(raw, now)
        assert report
        fault, match, own = report
        event = fault.event
        shown: Json = {
            "message": own.message,
            "stackTrace": event.stack_trace,
            "component": event.component,
            "occurredAt": own.occurred_at,
            "type": event.type,
            "severity": event.severity,
            "fingerprint": event.fingerprint,
            "template": template(own.message)[:500],
            "signature": match.signature if match else None,
            "confidence": match.confidence if match else None,
            "evidence": match.evidence if match else None,
            "target": fault.target,
        }
        if self._ignores and self._ignores(own.message, event.stack_trace):
            why = "It matches ingestion.ignore, so it is dropped"
            return shown | {"action": None, "safety": None, "plan": [], "reasons": [why]}
        # Everything that a decision about a first report can depend on.
        kind = (event.type, event.severity, event.component, event.instance, event.environment)
        kind_of_report = (*kind, shown["signature"], shown["confidence"], fault.declared)
        key = (*kind_of_report, fault.target, *event.context)
        if key not in self._verdicts:
            if len(self._verdicts) >= _REMEMBERED:
                self._verdicts.clear()
            self._verdicts[key] = self._decide(report, now)
        return shown | self._verdicts[key]

    def _decide(self, report: Understood, now: datetime) -> Json:
        settings = self._settings
        # As it would stand once it had lasted, and no probe had put it down to something else.
        engine = Engine(settings, AsReported(settings), now + _LONG_ENOUGH)
        group = self._as_group(report, now)
        blip = (
            streaks.lasts(settings, group.event.type)
            if group.event.type is not ErrorType.UNKNOWN
            else None
        )
        group.streak = Streak(since=now, count=streaks.REPORTS) if blip else None
        incident, inputs = engine.receive(group), engine.inputs()
        incident = inputs.incidents.lead_of(incident)
        lasts = [f"It counts only once it has lasted for {spell(blip)}"] if blip else []
        if action := incident.remedy:
            facts = {"action": action.type, "safety": action.safety, "plan": action.plan}
            return facts | {"reasons": [*action.reasons, *lasts]}
        rungs = ladders.rungs_for(settings, None, incident.type, incident.match)
        if rungs and not settings.targets and not planning.is_chatter(incident):
            verdict = safety.assess(incident, incident.symptom, rungs[0], inputs)
            reasons = [
                *verdict.reasons,
                "No target is declared, so this is only what one would get",
            ]
            first = rungs[0].do[0].action
            return {"action": first, "safety": verdict.level, "plan": [], "reasons": reasons}
        ending = incident.actions[-1].type if incident.actions else None
        level = Safety.EMERGENCY if ending == ActionType.HALT else Safety.MANUAL
        then = "A person is paged" if ending else "It is listed, and nobody is paged"
        reasons = [incident.timeline[-1].text, then, *lasts]
        return {"action": ending, "safety": level, "plan": [], "reasons": reasons}

    def _as_group(self, report: Understood, now: datetime) -> Group:
        fold = Fold(self._intake)
        fold.add(report, now)
        group = fold.groups()[0]
        group.total = group.in_window = 1
        group.agent_crashes = int(group.event.type is ErrorType.AGENT_CRASH)
        return group

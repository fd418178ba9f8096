"""What is wrong or doubtful in a configuration that loads."""

from lazarus_tasks.outage import ladders
from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.settings.load import unset_variables
from lazarus_tasks.settings.schema import Settings
from lazarus_tasks.sources.matching import matches_by_type_alone


def mistakes(settings: Settings) -> list[str]:
    position = {signature.id: number for number, signature in enumerate(settings.signatures)}
    found = [
        f"{settings.place('signatures', position[name])}: signature {name}: {problem}"
        for name, problem in Library(settings.signatures).check_examples()
    ]
    for name, target in settings.targets.items():
        possible = ladders.actions_of(target)
        for kind, rungs in target.ladders.items():
            steps = ((n, step) for n, rung in enumerate(rungs) for step in rung.steps)
            found += [
                f"{settings.place('targets', name, 'ladders', kind, number)}: {name} cannot do "
                f"{step.action} as declared; it can do: {', '.join(sorted(possible)) or 'nothing'}"
                for number, step in steps
                if not step.is_own and step.action not in (*possible, "ESCALATE")
            ]
    return found


def warnings(settings: Settings) -> list[str]:
    found = [f"${{{name}}} is not set" for name in unset_variables(settings.file)]
    for name, target in settings.targets.items():
        place, remedies = settings.place("targets", name), ladders.remedies_of(settings, target)
        if not remedies and target.kind != "external":
            found.append(f"{place}: {name} declares no remedy, so its faults only go to a person")
        elif target.kind == "service" and not target.can_probe():
            found.append(f"{place}: {name} has no probe: it is restarted unchecked and unverified")
        noticed = target.watch or target.heartbeat or target.each
        if target.kind == "service" and target.can_probe() and not noticed:
            found.append(
                f"{place}: {name} has no `watch`, so it is probed only when an error is reported; "
                "add `watch: 10s` to have its crashes noticed"
            )
        if settings.defaults < 2 and matches_by_type_alone(target):
            found.append(
                f"{place}: {name} matches by type, but only errors of the component {name}; "
                'for those of any component, add `component: "*"` to `match` or set `defaults: 2`'
            )
        if target.group and target.group not in settings.groups:
            found.append(
                f"{place}: the group {target.group} is not declared, so it allows 1 at once"
            )
    return found

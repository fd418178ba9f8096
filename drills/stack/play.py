"""Play the plan. Cases on different targets overlap."""

import threading
import time
from collections.abc import Callable

from drills.stack.case import Case, Due, Observer
from drills.stack.plan import REST
from drills.stack.rig import Rig
from drills.stack.subject import DrillError
from drills.stack.verdict import LAST_STEPS, describe


def play(rig: Rig, cases: list[Case], say: Callable[[str], None]) -> list[str]:
    """Fills in the cases. Returns the damage that is found on any target at the end."""
    start, errors = time.time(), list[BaseException]()

    def run(case: Case, earlier: list[tuple[Case, threading.Thread]]) -> None:
        try:
            for other, thread in earlier:
                thread.join()
                _sleep_until(other.ended + (0 if case.kind.follows else REST))
            _play_one(rig, case)
            say(f"{case.began - start:5.0f}s  {describe(case)}")
        except BaseException as error:
            errors.append(error)

    latest: dict[str, tuple[Case, threading.Thread]] = {}
    for case in cases:
        _sleep_until(start + case.planned_at)
        needs = [*case.targets, *["crashes"] * case.kind.crashes_agents]
        earlier = [latest[name] for name in needs if name in latest]
        thread = threading.Thread(target=run, args=(case, earlier), daemon=True)
        thread.start()
        latest |= dict.fromkeys(needs, (case, thread))
    for _, thread in latest.values():
        thread.join()
    if errors:
        raise DrillError(f"a case could not be played: {errors[0]!r}") from errors[0]
    # A remedy for a decoy could still be counting down.
    _sleep_until(max(c.ended + (REST if c.kind.due is Due.NOTHING else LAST_STEPS) for c in cases))
    found = {name: subject.damage() for name, subject in rig.subjects.items()}
    return [f"{name}, at the end: {damage}" for name, damage in found.items() if damage]


def _play_one(rig: Rig, case: Case) -> None:
    subjects = [rig.subjects[name] for name in case.targets]
    for subject in subjects:
        if damage := subject.damage():
            case.harm.append(f"{subject.name}, before {case.kind.name}: {damage}")
            subject.mend()
    see = Observer(case, rig.pager.notices, rig.answer)
    case.kind.play(see, *subjects)
    case.ended = time.time()
    if case.kind.due in (Due.AUTO, Due.GUARDED):
        see.page()
        if case.healed_after is None:
            subjects[0].mend()


def _sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.time(), 0))

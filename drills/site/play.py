"""One contestant's column. It runs inside the namespaces, and writes results.json."""

import json
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from drills.site.cases import CASES, Case
from drills.site.contestants import CONTESTANTS, Lazarus, Monit
from drills.site.site import SRV, Site
from drills.site.touches import Touches
from drills.site.traffic import Traffic
from drills.site.verdict import Result, in_words
from drills.stack.subject import DrillError, until

# Seconds until a person takes over, and to wait for a late page or touch.
PATIENCE = 75
_AFTERWARDS = 3
_AT_THE_END = 15
# Failed tasks are sent again some seconds after their outage, and belong to it, not to the next.
_RESENT_WITHIN = 12
# A program that breaks again sooner has relapsed, which rightly goes to a person.
_REST = 31


class Game:
    def __init__(self, name: str, folder: Path, cleanup: ExitStack) -> None:
        self.site = Site(folder, cleanup, CONTESTANTS[name].site_env)
        self._rested_at: dict[str, float] = {}
        self.site.start()
        self.traffic = Traffic()
        cleanup.callback(self.traffic.close)
        self._require_well()
        self.contestant: Lazarus | Monit = CONTESTANTS[name](self.site, cleanup)
        self._require_well()

    def play(self, case: Case, afterwards: float) -> Result:
        rested = [self._rested_at.get(name, 0.0) for name in case.may_touch]
        time.sleep(max([time.time(), *rested]) - time.time() + 0.01)
        touches, paged, began = Touches(self.site), len(self.contestant.pages()), time.time()
        cured = case.set_off(self.site) or (lambda: True)
        set_off, well_after = time.time(), None
        while well_after is None and time.time() < set_off + PATIENCE:
            touches.look()
            if self._is_well(set_off) and cured():
                well_after = time.time() - began
            time.sleep(0.25)
        if well_after is not None:
            until(lambda: not self.contestant.is_busy(), PATIENCE)
            self._rested_at |= dict.fromkeys(touches.count(), time.time() + _REST)
            time.sleep(max(afterwards, _RESENT_WITHIN * ("receipts" in case.may_touch)))
        touched, pages = touches.count(), self.contestant.pages()[paged:]
        needless = sorted(set(touched) - set(case.may_touch))
        lost = self.traffic.lost(began)
        if well_after is None:
            with self.contestant.stood_down():
                self.site.mend()
                self._require_well()
        self._require_well()
        return Result(case.key, began, well_after, lost, pages, dict(touched), needless)

    def _is_well(self, since: float) -> bool:
        return self.traffic.is_well(since) and self.site.runs_tasks()

    def _require_well(self) -> None:
        if not until(lambda: self._is_well(0), 120):
            raise DrillError(f"the site is not well: {self.traffic.visits[-5:]}")


def main(name: str, folder: str, *keys: str) -> None:
    cases, results = [case for case in CASES if case.key in keys], []
    with ExitStack() as cleanup:
        game = Game(name, Path(folder), cleanup)
        cleanup.callback(game.contestant.keep_records)
        for case in cases:
            result = game.play(case, _AT_THE_END if case is cases[-1] else _AFTERWARDS)
            results.append(asdict(result))
            game.contestant.keep_records()
            (SRV / "results.json").write_text(json.dumps(results, indent=1))
            print(f"{name}, {case.name}: {in_words(case, result)}\n", end="", flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except DrillError as error:
        sys.exit(f"The drill stopped: {error}")

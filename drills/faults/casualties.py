"""Parts of Lazarus that ended although no fault had struck them."""

import re
from collections.abc import Iterator

from drills.faults.rig import Rig
from drills.faults.verdict import Verdict

# As Lazarus's supervisors say it, and as Celery's pool does. A full disk may end a store.
_ENDED = (
    re.compile(r'"(?!redis|mongo)(?P<name>[^"]+) \(pid (?P<pid>\d+)\) ended with (?P<how>[^"]+)"'),
    re.compile(r"Process '(?P<name>[^']+)' pid:(?P<pid>\d+) exited with '(?P<how>[^']+)'"),
)


def audit(rig: Rig, verdict: Verdict) -> None:
    struck = rig.struck | rig.targets.killed()
    unasked = [f"{name} (pid {pid}) {how}" for name, pid, how in _ends(rig) if pid not in struck]
    verdict.figures["parts that ended without being struck"] += len(unasked)
    verdict.remarks += [f"{end}, unstruck; see {rig.folder}" for end in unasked]


def _ends(rig: Rig) -> Iterator[tuple[str, int, str]]:
    for name, program in rig.programs.items():
        yield from ((name, pid, f"ended with status {code}") for pid, code in program.ends)
        log = program.log.read_text(errors="replace")
        for found in (found for pattern in _ENDED for found in pattern.finditer(log)):
            yield found["name"], int(found["pid"]), f"ended with {found['how']}"

"""python -m drills.faults --faults 2000 --failovers 13 --seed 1"""

import argparse
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import lazarus_tasks
from drills.faults.drill import Drill
from drills.faults.failovers import SPARES_NEEDED
from drills.faults.plan import plan, plan_failovers
from drills.faults.replicated import ReplicatedRig
from drills.faults.rig import Rig
from drills.faults.verdict import Verdict

_DEFAULT_LEASE = 8


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m drills.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="in all, fail-overs included")
    parser.add_argument("--failovers", type=int, default=0, help="they need root and iproute2")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for faults' names")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and their order")
    parser.add_argument("--slack", type=float, default=1, help="multiplies the time limits")
    parser.add_argument("--no-mount", action="store_true", help="keep the data on the real disk")
    options = parser.parse_args()
    if not 0 <= options.failovers <= options.faults > 0:
        parser.error("--faults must be at least 1, and at least --failovers")
    try:
        replicated = plan_failovers(options.faults, options.failovers, options.seed, options.only)
        single = plan(options.faults - sum(map(len, replicated)), options.seed, options.only)
    except LookupError as error:
        parser.error(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, began = Path(tempfile.mkdtemp(prefix="lazarus-faults-")), time.monotonic()

    def say(text: str) -> None:
        print(f"{(time.monotonic() - began) / 60:4.1f} min  {text}", flush=True)

    say(f"Drilling {Path(lazarus_tasks.__file__).parent} in {folder}, seed {options.seed}")
    verdict = Verdict()
    phases = (("replicated", ReplicatedRig, replicated), ("single", Rig, single))
    try:
        for name, kind, rounds in (phase for phase in phases if phase[2]):
            spares = SPARES_NEEDED * sum(bool(each.failover) for each in rounds)
            rig = kind(folder / name, _DEFAULT_LEASE, not options.no_mount, spares=spares)
            with verdict.noting_errors(), rig:
                disk = "a tmpfs" if rig.mounted else "the real disk"
                say(f"{sum(map(len, rounds))} faults on {name} stores, with their data on {disk}")
                try:
                    Drill(rig, options.seed, options.slack, verdict=verdict).run(rounds, say)
                finally:
                    rig.dump()
            shutil.rmtree(rig.data, ignore_errors=True)
    except KeyboardInterrupt:
        verdict.broken(0, "It was interrupted before its last checks.")
    print(verdict)
    say(f"The logs, the ledgers and the stored records are in {folder}")
    return 1 if verdict.breaches else 0


if __name__ == "__main__":
    sys.exit(main())

"""python -m drills.faults --faults 1000 --seed 1"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import lazarus_tasks
from drills.faults.drill import Drill, plan
from drills.faults.rig import Rig

_DEFAULT_LEASE = 8


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m drills.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and their order")
    parser.add_argument("--slack", type=float, default=1, help="multiplies the time limits")
    parser.add_argument("--no-mount", action="store_true", help="keep the data on the real disk")
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say = partial(print, flush=True)
    folder, began = Path(tempfile.mkdtemp(prefix="lazarus-faults-")), time.monotonic()
    say(f"Drilling {Path(lazarus_tasks.__file__).parent} in {folder}, seed {options.seed}")
    with Rig(folder, _DEFAULT_LEASE, mount=not options.no_mount) as rig:
        say(f"A full disk is {'a full tmpfs' if rig.mounted else 'a limit on the size of files'}")
        drill = Drill(rig, options.seed, options.slack)
        verdict = drill.run(plan(options.faults, options.seed), say)
        if verdict.breaches:
            rig.dump()
    say(f"{verdict}\nIt took {(time.monotonic() - began) / 60:.1f} minutes.")
    if verdict.breaches:
        say(f"The logs, the ledgers and the stored records are in {folder}")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Break a small real stack, and exit 0 only if Lazarus meets all five criteria."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from drills.stack import tables
from drills.stack.audit import audit
from drills.stack.kinds import KINDS
from drills.stack.plan import plan
from drills.stack.play import play
from drills.stack.rig import Rig
from drills.stack.subject import DrillError
from drills.stack.verdict import judge
from tests.support import TOOLS


def say(text: str) -> None:
    print(f"{text}\n", end="", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m drills.stack", description=__doc__)
    parser.add_argument("--faults", type=int, help="default: 200, or one of each --only")
    only = f"may be repeated; one of {', '.join(KINDS)}"
    parser.add_argument("--only", action="append", choices=KINDS, metavar="KIND", help=only)
    parser.add_argument("--seed", type=int, default=1, help="fixes the order and the targets")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    options = parser.parse_args()
    if options.faults is not None and options.faults < 1:
        parser.error("--faults must be at least 1")
    kinds = options.only or []
    cases, slots = plan(options.faults or len(kinds) or 200, kinds, options.seed)
    families = Counter(slot.family.family for slot in slots)
    if "browser" in families and not (
        shutil.which("chromium") or (TOOLS / "bin/chromium").exists()
    ):
        parser.error("chromium is not installed; .ci/tools/chromium.sh installs it")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, began = Path(tempfile.mkdtemp(prefix="lazarus-drill-")), time.monotonic()
    declared = ", ".join(f"{count} {family}" for family, count in families.most_common())
    say(f"{len(cases)} cases, seed {options.seed}, in {folder}. Targets: {declared}.")
    try:
        with Rig(folder, slots) as rig:
            damage = play(rig, cases, say)
            load, effects = os.getloadavg(), rig.effects()
            criteria = judge(cases, effects, damage)
            criteria.append(audit(cases, effects, *rig.records()))
    except DrillError as error:
        say(f"The drill stopped: {error}")
        return 2
    say(f"\n{tables.by_kind(cases, effects)}\n\n{tables.by_criterion(criteria)}\n")
    minutes, pages = (time.monotonic() - began) / 60, len(rig.pager.notices)
    say(f"{pages} pages. {minutes:.1f} minutes on {os.cpu_count()} cores.")
    say(f"Load average over 1 and 5 minutes: {load[0]:.1f}, {load[1]:.1f}.")
    passed = all(criterion.met for criterion in criteria)
    if passed and not options.keep:
        shutil.rmtree(folder)
    else:
        say(f"The logs, the ledgers and Lazarus's records are in {folder}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

"""Put an ordinary site through eighteen outages and five decoys, under Lazarus and under Monit."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from drills.site.cases import CASES
from drills.site.contestants import CONTESTANTS
from drills.site.site import SRV, search_path
from drills.site.verdict import Result, shortcomings, table
from tests.support import ROOT, TOOLS

# Each site has its own loopback and /srv, and all of its processes end with the first. That one
# is a shell, which reaps orphans.
_APART = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
_FIRST = ["bash", "-c", '"$@"; exit', "bash"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m drills.site", description=__doc__)
    keys = [case.key for case in CASES]
    only = f"may be repeated; 1 to 18, or {', '.join(c.key for c in CASES if c.is_decoy)}"
    parser.add_argument("--only", action="append", choices=keys, metavar="N", help=only)
    parser.add_argument("--under", choices=CONTESTANTS, help="default: both, at the same time")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    options = parser.parse_args()
    if os.geteuid():
        parser.error("it needs root, to give each site a network and a small disk of its own")
    if ROOT.is_relative_to(SRV):
        parser.error(f"the site is mounted on {SRV}, so run it from a copy elsewhere")
    installed = [shutil.which(name, path=search_path()) for name in ("nginx", "monit", "initdb")]
    if not all(installed) or not (TOOLS / "site/.complete").exists():
        parser.error("programs are missing; run .ci/tools/nginx.sh, monit.sh and site.sh")
    cases = [case for case in CASES if case.key in (options.only or keys)]
    names = [options.under] if options.under else list(CONTESTANTS)
    folder, began = Path(tempfile.mkdtemp(prefix="lazarus-site-")), time.monotonic()
    print(f"{len(cases)} cases, in {folder}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as cleanup:
        games = []
        for name in names:
            play = ["-m", "drills.site.play", name, folder / name, *(case.key for case in cases)]
            games.append(subprocess.Popen([*_APART, *_FIRST, sys.executable, *play], cwd=ROOT))
            cleanup.callback(games[-1].kill)
        if any([game.wait() for game in games]):  # noqa: C419
            print(f"The logs are in {folder}")
            return 2
    kept = {name: json.loads((folder / name / "results.json").read_text()) for name in names}
    columns = {name: {row["key"]: Result(**row) for row in rows} for name, rows in kept.items()}
    minutes, load = (time.monotonic() - began) / 60, os.getloadavg()[2]
    print(f"\n{table(cases, columns)}\n")
    print(f"{minutes:.1f} minutes on {os.cpu_count()} cores, with a load average of {load:.1f}.")
    wrong = shortcomings(cases, columns["lazarus"]) if "lazarus" in columns else []
    for line in wrong:
        print(f"Lazarus fell short. {line}")
    if wrong or options.keep:
        print(f"The logs, the ledgers and Lazarus's records are in {folder}")
    else:
        shutil.rmtree(folder)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

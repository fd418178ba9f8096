"""python -m bench.peers [ROW...]: Lazarus and its peers in turn, with the same events."""

import argparse
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench.peers import alerta, alertmanager, bare, ours, rest, restarts
from bench.peers.report import report
from bench.peers.round import Round
from tests.support import ROOT

ROWS = (*ours.STORMS, "distinct", *ours.BACKLOGS, "idle", *ours.AMID, "killed", "hung", "rest")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=4, help="of each storm; trials scale too")
    parser.add_argument("--alone", action="store_true", help="skip the peers of the rate rows")
    asked = parser.parse_args()
    if unknown := set(asked.rows) - set(ROWS):
        parser.error(f"{min(unknown)} is no row; choose from {', '.join(ROWS)}")
    subprocess.run(["bash", ROOT / "bench/install.sh"], check=True)
    peers = () if asked.alone else (alertmanager, alerta, bare)
    rounds, failed = [], False
    for number in range(1, asked.rounds + 1):
        with tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder:
            rounds.append(this := Round(Path(folder), set(asked.rows or ROWS), asked.seconds))
            for part in (ours, *peers, restarts, rest):
                started = time.monotonic()
                try:
                    part.measure(this)
                except Exception:
                    failed = True
                    traceback.print_exc()
                name, took = part.__name__.rpartition(".")[2], time.monotonic() - started
                print(f"round {number}: {name} took {took:.0f} s", file=sys.stderr)
    report(rounds)
    sys.exit("A part failed, so some figures are missing; see above." if failed else 0)


main()

"""What a target writes down about itself: `TIME PID WHAT DETAIL` on each line.

WHAT is in capitals for an effect: something done to the target that the drill did not do.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

LEDGER = "ledger"


class Line(NamedTuple):
    target: str
    at: float
    pid: int
    what: str
    detail: str


def note(what: str, detail: str = "", at: float | None = None) -> None:
    with Path(LEDGER).open("a") as ledger:
        ledger.write(f"{at or time.time()} {os.getpid()} {what} {detail}\n")


def noting(effect: str, *command: str) -> list[str]:
    """The command, made to write its pid file and a line first."""
    line = f'echo "$(date +%s.%N) $$ ${{BY_HAND:-$0}} " >> {LEDGER}'
    return ["sh", "-c", f'{line}; echo $$ > "$0.pid"; exec "$@"', effect, *command]


def read(folder: Path) -> list[Line]:
    rows = (line.split(" ", 3) for line in (folder / LEDGER).read_text().split("\n")[:-1])
    return [Line(folder.name, float(at), int(pid), what, detail) for at, pid, what, detail in rows]

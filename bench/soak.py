"""python -m bench.soak [MINUTES]: does memory stay flat in a storm, and is every event counted?"""

import sys
import tempfile
import time
from pathlib import Path

from bench.kit.events import storm
from bench.kit.lazarus import up
from bench.kit.programs import pss_mib
from bench.kit.receiver import Receiver
from bench.kit.tables import number, show

_SAMPLES = 10


def main(minutes: float = 10) -> None:
    lists, singles = storm("lists", "varied"), storm("singles", "varied")
    with tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder, Receiver() as receiver:
        targets = {error.service: receiver.target(error.service) for error in lists + singles}
        with up(Path(folder), {"targets": targets}) as lazarus:
            parts = lazarus.parts()

            def sample(minute: float) -> list[str]:
                sizes = [pss_mib(lazarus.process), *map(pss_mib, parts.values())]
                return [f"{minute:g}", *map(number, sizes)]

            rows = [sample(0)]
            storms = [lazarus.storm(lists, 100), lazarus.storm(singles, 1)]
            with storms[0].raging(), storms[1].raging():
                started = time.monotonic()
                for minute in (minutes * (n + 1) / _SAMPLES for n in range(_SAMPLES)):
                    time.sleep(max(0, started + 60 * minute - time.monotonic()))
                    rows.append(sample(minute))
            lazarus.drained()
            show(["Minute", "MiB (PSS)", *parts], rows)
            stored = sum(map(lazarus.expect_stored, (lists, singles), storms))
            receiver.expect_one_each(list(targets))
            print(f"{stored:,} events stored, {stored / storms[0].seconds:,.0f} a second")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

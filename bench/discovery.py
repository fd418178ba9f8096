"""python -m bench.discovery [TARGETS]: the idle CPU time of watching what a rule has discovered."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench.kit.lazarus import up
from bench.kit.load import expect
from bench.kit.programs import until
from bench.kit.tables import show
from tests.system.healers import programs, support

_SETTLING, _SECONDS = 22, 30
_helpers: Any = programs, support


def main(count: int = 500) -> None:
    programs, support = _helpers
    sleepers = f"command=sleep 600\nnumprocs={count}\nprocess_name=%(process_num)d\nstartsecs=0"
    with tempfile.TemporaryDirectory(prefix="lazarus-bench-") as name:
        folder = Path(name)
        daemon = programs.supervisord(
            folder,
            lambda argv: support.start(argv, cwd=folder),
            app=f"{sleepers}\nstdout_logfile=NONE\nredirect_stderr=true",
        )
        try:
            with up(folder, {"defaults": 2, "discover": [{"supervisor": "*"}]}) as lazarus:

                def well() -> int:
                    probes = lazarus.redis.hvals("lazarus:probes")
                    return sum(json.loads(probe)["fault"] == "gone" for probe in probes)

                until(lambda: well() == count, "every target to be discovered and probed", 1)
                time.sleep(_SETTLING)
                before, theirs, began = lazarus.cpu(), sum(daemon.cpu_times()[:2]), time.monotonic()
                time.sleep(_SECONDS)
                used = {part: seconds - before[part] for part, seconds in lazarus.cpu().items()}
                theirs, took = sum(daemon.cpu_times()[:2]) - theirs, time.monotonic() - began
                expect(well() == count, "a target was not well to the end")
        finally:
            support.end([daemon])
    used |= {"All of Lazarus": sum(used.values()), "supervisord, not counted": theirs}
    print(f"{count} programs of a real supervisord, each watched every 10 s, for {took:.0f} s")
    show(["Part", "% of a core"], [[part, f"{100 * s / took:.1f}"] for part, s in used.items()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

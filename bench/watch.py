"""python -m bench.watch [TARGETS]: the cost and the lateness of thousands of HTTP probes."""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from bench.kit.lazarus import up
from bench.kit.load import expect
from bench.kit.programs import until
from bench.kit.receiver import Receiver
from bench.kit.tables import show

_EVERY, _SECONDS = 10, 40


def main(count: int = 2000) -> None:
    with Receiver() as receiver, tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder:
        names = [f"well-{n}" for n in range(count)]
        targets = {name: receiver.target(name) | {"watch": f"{_EVERY}s"} for name in names}
        with up(Path(folder), {"targets": targets}) as lazarus:
            until(lambda: len(receiver.probed) == count, "every target's first probe", 0.5)
            time.sleep(_EVERY)
            before, began = lazarus.cpu(), time.monotonic()
            time.sleep(_SECONDS)
            used = {part: seconds - before[part] for part, seconds in lazarus.cpu().items()}
            took, probed = time.monotonic() - began, [[*receiver.probed[name]] for name in names]
    expect(min(map(len, probed)) > _SECONDS / _EVERY, "a target missed a probe")
    late = max(after - before - _EVERY for times in probed for before, after in pairwise(times))
    print(f"{count:,} targets, each probed every {_EVERY} s. The latest was {late:.2f} s late.")
    used["All of Lazarus"] = sum(used.values())
    show(["Part", "% of a core"], [[part, f"{100 * s / took:.1f}"] for part, s in used.items()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

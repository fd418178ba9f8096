"""How much of what Redis has acknowledged is lost to kill -9, and how much to a power cut.

Run as root: `python -m drills.faults.power_cut`. Redis runs as `up` runs it, on a loop-mounted
ext4 image. A copy of the image holds what had reached the disk, as after a power cut.
"""

import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from redis import Redis, RedisError

from drills.faults.rig import until
from lazarus_tasks.launch import servers
from lazarus_tasks.launch.supervisor import fork
from lazarus_tasks.settings.home import Home
from lazarus_tasks.settings.load import load

_TRIALS = 30


@contextmanager
def _mounted(image: Path) -> Iterator[Path]:
    (folder := image.with_suffix(".disk")).mkdir()
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


@contextmanager
def _redis(folder: Path) -> Iterator[Any]:
    """It ends by kill -9."""
    state: dict[str, Any] = {}
    pid = fork("redis", servers.redis(Home(folder), state, load(None).ingestion).run)
    try:
        with Redis.from_url(state["brokerUrl"], retry=None) as client:
            if not until(client.ping, 30):
                raise RuntimeError(f"Redis did not start in {folder}")
            yield client
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _trial(folder: Path, seconds: float) -> list[float]:
    """The seconds of writes that are lost: to the kill, and to the power cut."""
    image, copy = folder / "live.img", folder / "cut.img"
    subprocess.run(["mkfs.ext4", "-q", image, "16M"], check=True, capture_output=True)
    acknowledged, kept = [time.monotonic()], []

    def write(client: Any) -> None:
        with suppress(RedisError, OSError, ValueError, AttributeError):
            while client.incr("writes"):
                acknowledged.append(time.monotonic())
                time.sleep(0.002)

    with _mounted(image) as disk:
        with _redis(disk) as client:
            writer = threading.Thread(target=write, args=[client])
            writer.start()
            time.sleep(seconds)
        writer.join()
        copy.write_bytes(image.read_bytes())
        with _redis(disk) as client:
            kept.append(int(client.get("writes") or 0))
    with _mounted(copy) as disk, _redis(disk) as client:
        kept.append(int(client.get("writes") or 0))
    return [acknowledged[-1] - acknowledged[min(count, len(acknowledged) - 1)] for count in kept]


def main() -> None:
    dice, trials = random.Random(1), []
    for _ in range(_TRIALS):
        with tempfile.TemporaryDirectory() as folder:
            trials.append(_trial(Path(folder), dice.uniform(2, 3)))
    for cause, found in zip(("kill -9", "power cut"), zip(*trials, strict=True), strict=True):
        lost = sorted(found)
        print(
            f"{cause}: writes were lost in {sum(map(bool, lost))} of {_TRIALS} trials; "
            f"median {lost[len(lost) // 2]:.2f} s, worst {lost[-1]:.2f} s"
        )


if __name__ == "__main__":
    main()

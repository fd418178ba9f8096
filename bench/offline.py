"""python -m bench.offline [LINES]: `explain`, `replay`, and the cost of understanding an event."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from bench.kit.events import FAULTS, Json, fill, signatures, storm, word
from bench.kit.load import expect
from bench.kit.tables import number, show
from lazarus_tasks.recognition.fingerprint import template
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.recognition.signatures import Library
from lazarus_tasks.settings.load import load
from tests.support import LAZARUS, T0

_SAID = (
    "ConnectionRefusedError: [Errno 111] connect to 10.0.3.17:5432 failed after @n ms",
    "upstream timed out while reading the response header, request @h",
    "KeyError: 'customer_@n' while handling order @h",
    "java.lang.OutOfMemoryError: Java heap space in worker @n",
    "login of user @n failed with password=@h",
)


def _time(n: int, a_second: int = 50) -> str:
    return (T0 + timedelta(seconds=n / a_second)).isoformat(timespec="milliseconds")


def _events(errors: list[Json], a_second: int = 50) -> Callable[[int], str]:
    texts = [json.dumps({"timestamp": "@t", **error}) for error in errors]
    return lambda n: fill(texts[n % len(texts)], n + 1).replace("@t", _time(n, a_second))


LOGS: dict[str, Callable[[int], str]] = {
    "JSON events with a trace, which differ only in their time": _events(
        [error.for_lazarus() for error in storm("service")]
    ),
    "The same, one a second instead of 50": _events(
        [error.for_lazarus() for error in storm("service")], 1
    ),
    "JSON events with a trace, each with its own ids and numbers": _events(
        [error.for_lazarus() for error in storm("service", "varied")]
    ),
    "A text log of errors, each with its own ids and numbers": lambda n: (
        f"{_time(n)} ERROR {fill(_SAID[n % len(_SAID)], n)}"
    ),
}


def _run(command: str, log: Path, lines: int) -> tuple[float, float]:
    """Seconds, starting the command included, and the peak of its memory in MiB."""
    started, output = time.perf_counter(), log.with_suffix(".out")
    with output.open("wb") as out:
        child = subprocess.Popen([*LAZARUS, command, log, "--json"], cwd=log.parent, stdout=out)
        _, child.returncode, usage = os.wait4(child.pid, 0)
    took = time.perf_counter() - started
    with output.open("rb") as out:
        seen = sum(1 for _ in out) if command == "explain" else json.load(out)["events"]
    expect(seen == lines, f"{command} saw {seen} of {lines} events")
    return took, usage.ru_maxrss / 1024


def _commands(folder: Path, lines: int) -> Iterator[list[str]]:
    for name, line in LOGS.items():
        logs = {size: folder / f"{size}.log" for size in (lines // 10, lines)}
        for size, log in logs.items():
            with log.open("w") as file:
                file.writelines(f"{line(n)}\n" for n in range(size))
        for command in ("explain", "replay"):
            (_, small), (took, large) = (_run(command, log, size) for size, log in logs.items())
            yield [name, f"`{command}`", number(lines / took), number(small), number(large)]


def _micros(work: Callable[[str], object], texts: list[str]) -> str:
    work(texts[0])
    started = time.process_time()
    for text in texts:
        work(text)
    return number((time.process_time() - started) / len(texts) * 1e6)


def _steps(config: Path) -> Iterator[list[str]]:
    texts = [fill(_SAID[n % len(_SAID)], n) for n in range(5000)]
    shipped = load(config).signatures
    config.write_text(json.dumps({"signatures": signatures(1000)}))
    more = load(config).signatures
    yield ["Redact", _micros(redact, texts)]
    yield [f"Match against {len(shipped)} signatures", _micros(Library(shipped).match, texts)]
    yield [f"Match against {len(more):,} signatures", _micros(Library(more).match, texts)]
    yield ["Mask for the fingerprint, a shape seen before", _micros(template, texts)]
    new = [f"{word(n)} {text}" for n, text in enumerate(texts[:1000])]
    yield ["Mask for the fingerprint, a new shape", _micros(template, new)]


def main(lines: int = 100_000) -> None:
    with tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder:
        service = {"kind": "service", "restart": ["true"]}
        config = Path(folder, "lazarus.yaml")
        config.write_text(json.dumps({"targets": {f"service-{n}": service for n in range(FAULTS)}}))
        sizes = (f"MiB at {size:,} lines" for size in (lines // 10, lines))
        show(["Input", "Command", "Lines/s", *sizes], _commands(Path(folder), lines))
        show(["Step, for a message of one line", "CPU µs"], _steps(config))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

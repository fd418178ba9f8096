"""python -m bench.stalls: how long small requests that unpack to much work hold up all others."""

import gzip
import json
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.kit.events import word
from bench.kit.lazarus import up
from bench.kit.programs import call

BODIES = {
    "Five events of 1 MB, all secrets": (
        "/ingest",
        json.dumps([{"message": f"{word(n)} " + "password=x " * 90_000} for n in range(5)]),
    ),
    "60 KB of secrets in eight events": (
        "/ingest",
        json.dumps([{"message": word(n), "note": "password=x " * 680} for n in range(8)]),
    ),
    "10,000 different events": (
        "/ingest",
        json.dumps([{"message": f"Step {word(n)} failed"} for n in range(10_000)]),
    ),
    "200,000 alerts": (
        "/alertmanager",
        json.dumps({"alerts": [{"labels": {"alertname": "Down"}}] * 200_000}),
    ),
    "An envelope of 15 MB of blank lines": ("/api/1/envelope/", "{}" + "\n" * 15_000_000),
}


def slowest(answer: Future[Any], url: str, body: object) -> float:
    """In milliseconds, of the requests that are made until the answer has come."""
    waits = [0.0]
    while not answer.done():
        started = time.perf_counter()
        call(url, body)
        waits.append(time.perf_counter() - started)
        time.sleep(0.005)
    return max(waits) * 1000


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="lazarus-bench-") as folder,
        up(Path(folder), {}) as lazarus,
        ThreadPoolExecutor(2) as threads,
    ):
        post = partial(lazarus.stack.http.post, headers={"Content-Encoding": "gzip"}, timeout=600)
        url = f"{lazarus.stack.url}/ingest"
        for name, (path, text) in BODIES.items():
            answer = threads.submit(post, path, content=gzip.compress(text.encode()))
            # The console's page needs only the server, where a report also waits for Redis.
            loop = threads.submit(slowest, answer, f"{lazarus.stack.url}/", None)
            report = slowest(answer, url, {"message": "a bystander"})
            print(
                f"{name}: answered {answer.result().status_code}; the event loop was held up for "
                f"{loop.result():.0f} ms (target: 100 ms), and a report for {report:.0f} ms"
            )
            lazarus.drained()


main()

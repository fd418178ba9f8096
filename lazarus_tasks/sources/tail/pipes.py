"""Standard input and named pipes, which cannot be read twice."""

import queue
import threading
from contextlib import suppress

from lazarus_tasks.model.base import ulid
from lazarus_tasks.sources.logs.stream import Damaged, chunks
from lazarus_tasks.sources.tail.feed import Feed, Item

_READ_AHEAD = 64


class FollowedPipe:
    def __init__(self, file: str | int, name: str, stem: str) -> None:
        self.name, self.stem = name, stem
        self.busy = self.ended = False
        self._feed = Feed(ulid())
        self._damage: str | None = None
        self._chunks: queue.Queue[bytes | None] = queue.Queue(_READ_AHEAD)
        threading.Thread(target=self._fill, args=(file,), daemon=True).start()

    def read(self) -> list[Item]:
        data: bytes | None = b""
        with suppress(queue.Empty):
            data = self._chunks.get_nowait()
        self.busy = not self._chunks.empty() or bool(data)
        if data is None:
            self.ended = True
            return self._feed.finish(self._damage)
        return self._feed.push(data)

    def stop(self) -> list[Item]:
        """Everything taken from the pipe, including the chunk that waits for room."""
        items: list[Item] = []
        with suppress(queue.Empty):
            for _ in range(_READ_AHEAD + 1):
                if (data := self._chunks.get(timeout=0.1)) is None:
                    break
                items += self._feed.push(data)
        return items + self._feed.finish(self._damage)

    def save(self) -> None:
        """A pipe has no place to come back to."""

    def _fill(self, file: str | int) -> None:
        try:
            # Unbuffered, since a buffer's lock held by this thread would abort Python's exit.
            with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                for chunk in chunks(stream):
                    self._chunks.put(chunk)
        except (Damaged, OSError) as error:
            self._damage = str(error)
        finally:
            self._chunks.put(None)

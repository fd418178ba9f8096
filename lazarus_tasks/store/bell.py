"""Wake whoever waits in another process. A ring can be lost, so each also looks by the clock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis import Redis, RedisError

_QUIET = 2.0


class Bell:
    """One connection a process, however many wait."""

    def __init__(self, redis: Redis, channel: str) -> None:
        self._redis, self.channel = redis, channel
        self._waiting: dict[str, list[Callable[[], object]]] = {}
        self._lock, self._started = threading.Lock(), False

    @contextmanager
    def heard(self, name: str, wake: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._waiting.setdefault(name, []).append(wake)
            if not self._started:
                self._started = True
                threading.Thread(target=self._keep_listening, name="bell", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._waiting[name].remove(wake)
                if not self._waiting[name]:
                    del self._waiting[name]

    def _keep_listening(self) -> None:
        while True:
            with suppress(RedisError, OSError):
                self._listen()
            time.sleep(0.5)

    def _listen(self) -> None:
        """Until a ping goes unanswered, as after a fail-over."""
        with self._redis.pubsub() as connection:
            connection.subscribe(self.channel)
            pinged = False
            while (message := connection.get_message(timeout=_QUIET)) or not pinged:
                if pinged := message is None:
                    connection.ping()
                elif message["type"] == "message":
                    self._wake(message["data"].decode(errors="replace"))
                elif message["type"] == "subscribe":
                    self._wake(*self._waiting.copy())

    def _wake(self, *names: str) -> None:
        with self._lock:
            for name in names:
                for wake in self._waiting.get(name, ()):
                    wake()

"""The memory that all request bodies share."""

from starlette.exceptions import HTTPException

from lazarus_tasks.settings.schema import Settings

# Up to this size a body is always read, so that large ones cannot keep a lone report out.
SMALL = 64 * 1024
_LARGEST_AT_ONCE = 4


class BodyMemory:
    used = 0


class Reservation:
    """One request's part of the memory, from its first byte until it is answered."""

    __slots__ = ("_held", "_memory", "settings")

    def __init__(self, memory: BodyMemory, settings: Settings) -> None:
        self._memory, self.settings, self._held = memory, settings, 0

    def grow_to(self, size: int) -> None:
        if size <= max(SMALL, self._held):
            return
        most = _LARGEST_AT_ONCE * self.settings.ingestion.max_request_size
        if self._memory.used + size - self._held > most:
            self.release()
            raise HTTPException(503, "Too many large requests are under way. Try again shortly.")
        self._memory.used += size - self._held
        self._held = size

    def release(self) -> None:
        self._memory.used -= self._held
        self._held = 0

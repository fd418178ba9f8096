"""How a delivery fails."""

from lazarus_tasks.model.base import LazarusError

TIMEOUT = 10.0


class Undelivered(LazarusError):
    """The message holds no secret. `retry_after` is the wait, in seconds, that was asked for."""

    def __init__(self, problem: str, retry_after: float | None = None) -> None:
        super().__init__(problem)
        self.retry_after = retry_after

"""How a delivery fails."""

from collections.abc import Sequence

from lazarus_tasks.model.base import LazarusError

TIMEOUT = 10.0
# A mail server may scan a mail before it answers, and one that is given up on sends it anyway.
MAIL_TIMEOUT = 60.0


class Undelivered(LazarusError):
    """The message holds no secret. `retry_after` is the wait, in seconds, that was asked for.

    With `recipients`, the others have it, and only these are to be tried again.
    """

    def __init__(
        self, problem: str, retry_after: float | None = None, recipients: Sequence[str] = ()
    ) -> None:
        super().__init__(problem)
        self.retry_after, self.recipients = retry_after, list(recipients)

"""A time in which many targets are on hold."""

from lazarus_tasks.model.target import Stop


class Silence(Stop):
    """One that a person asked for, or one window of a recurring one, which has its `cron`."""

    match: dict[str, list[str]]
    cron: str | None = None
    timezone: str | None = None

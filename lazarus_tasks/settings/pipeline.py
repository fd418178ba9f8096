"""Settings of the pipeline. Their defaults stand in config/default.yaml."""

import re
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from lazarus_tasks.settings.base import AboveZero, Interval, Millis, Minutes, Pattern, Section, Url
from lazarus_tasks.settings.scripts import ScriptHealing
from lazarus_tasks.settings.target import Budget

Port = Annotated[int, Field(ge=0, le=65_535)]
FingerprintField = Annotated[
    str,
    Field(
        pattern=r"^(type|component|message|stackTrace|instance|environment|source|severity"
        r"|context\.\w+)$"
    ),
]


def _dsn(dsn: str) -> str:
    """Empty, or a variable that is not set, turns forwarding off."""
    if "${" in dsn:
        return ""
    if dsn and not re.fullmatch(r"https?://[^@/\s]+@[^/\s]+/\S*\d", dsn):
        raise ValueError("must be a Sentry DSN, such as https://KEY@sentry.example.com/7")
    return dsn


class Server(Section):
    host: str
    port: Port
    public_url: Url | None = None
    ping_url: Url | None = None
    sender_timeout: Interval


class Ingestion(Section):
    deduplication_window: Annotated[Millis, AboveZero]
    max_occurrences: PositiveInt
    fingerprint_fields: Annotated[list[FingerprintField], Field(min_length=1)]
    resend_window: Annotated[Millis, AboveZero]
    max_error_size: PositiveInt
    max_request_size: PositiveInt
    max_list_length: PositiveInt
    max_backlog: PositiveInt
    ignore: list[Pattern]
    forward_to_sentry: Annotated[str, AfterValidator(_dsn)] | None = None
    # The names behind integer enums, for a bridge that numbers them differently.
    enums: dict[Literal["type", "severity", "action"], list[str]] = Field(default_factory=dict)


class Detection(Section):
    baseline_window: Annotated[Minutes, AboveZero]
    sensitivity: PositiveFloat
    min_samples: PositiveInt
    insanity_check_interval: Annotated[Millis, AboveZero]
    relapse_window: Millis


class Decision(Section):
    auto_approve_timeout: Millis
    max_queue_size: PositiveInt
    quiet_after: Annotated[Millis, AboveZero]
    page_after: Annotated[Millis, AboveZero]
    wide_after: Annotated[int, Field(ge=2)]
    remind_after: Annotated[Millis, AboveZero]


class Healing(ScriptHealing):
    max_retries: PositiveInt
    backoff_ms: Millis
    backoff_multiplier: Annotated[float, Field(ge=1)]
    max_backoff_ms: Millis
    budget: Budget
    lease: Interval
    worker_wait: Interval
    concurrency: PositiveInt


class CircuitBreaker(Section):
    failure_threshold: PositiveInt
    reset_timeout_ms: Millis
    half_open_max_calls: PositiveInt


class Group(Section):
    max_at_once: PositiveInt = 1


class Mongo(Section):
    uri: str
    database: str | None = None


class Redis(Section):
    url: str | None = None
    host: str = "localhost"
    port: Port = 6379
    db: NonNegativeInt = 0
    password: str | None = None
    master_name: str = "mymaster"
    sentinel_password: str | None = None
    # How many must have a report before it is acknowledged. With Sentinel, one unless set.
    replicas: NonNegativeInt | None = None

    def address(self) -> str:
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        return self.url or f"redis://{login}{self.host}:{self.port}/{self.db}"


class Storage(Section):
    mongodb: Mongo | None = None
    redis: Redis | None = None


class Retention(Section):
    incidents: Interval
    history: Interval
    dead_letters: Interval


class Operator(Section):
    token: Annotated[str, Field(min_length=16)]
    read_only: bool = False

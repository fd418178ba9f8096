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
        r"|context\.\w+)\Z"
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
    """The address to listen on. Any other than loopback needs `LAZARUS_INGEST_TOKEN`."""
    port: Port
    """The port to listen on."""
    public_url: Url | None = None
    """The address at which people reach the server. It is used in links, and is needed behind a
    proxy."""
    ping_url: Url | None = None
    """A dead man's switch, which is fetched every 30 seconds while Lazarus is healthy."""
    sender_timeout: Interval
    """How long a request's headers, and then its body, may take to arrive."""


class Ingestion(Section):
    deduplication_window: Annotated[Millis, AboveZero]
    """Repeats of an error are counted in windows of this length."""
    max_occurrences: PositiveInt
    """More repeats than this in one window page a person, unless an outage explains them."""
    fingerprint_fields: Annotated[list[FingerprintField], Field(min_length=1)]
    """The fields that decide which events are one incident. You may also list `instance`,
    `environment`, `source`, `severity` and `context.KEY`. Changing the list starts new
    incidents."""
    resend_window: Annotated[Millis, AboveZero]
    """How long an event's `id` is remembered, so that sending it again is harmless."""
    max_error_size: PositiveInt
    """The largest event, in bytes of JSON."""
    max_request_size: PositiveInt
    """The largest body or task message, in bytes after decompression. Workers read it when they
    start."""
    max_list_length: PositiveInt
    """The most reports in one list."""
    max_backlog: PositiveInt
    """How many bytes of reports may wait in Redis before HTTP answers 503."""
    ignore: list[Pattern]
    """Errors that match one of these patterns are dropped."""
    forward_to_sentry: Annotated[str, AfterValidator(_dsn)] | None = None
    """A Sentry DSN. The errors and check-ins that Sentry SDKs send are passed on to it,
    redacted."""
    enums: dict[Literal["type", "severity", "action"], list[str]] = Field(default_factory=dict)
    """For `type`, `severity` or `action`, the names that integers stand for, if a bridge numbers
    them in its own way."""


class Detection(Section):
    baseline_window: Annotated[Minutes, AboveZero]
    """The period over which the usual rate of errors is learned."""
    sensitivity: PositiveFloat
    """How unlikely a count must be, as a z-score, to be a surge. A higher value gives fewer
    alarms."""
    min_samples: PositiveInt
    """A surge needs this many minutes of history, and this many events."""
    insanity_check_interval: Annotated[Millis, AboveZero]
    """How often an agent's late success signals are compared with its errors."""
    relapse_window: Millis
    """A fault that is back this soon after its heal has relapsed. An all-clear waits this long
    too."""


class Decision(Section):
    auto_approve_timeout: Millis
    """The countdown of a GUARDED action, after which it runs unless someone has rejected it."""
    max_queue_size: PositiveInt
    """How many actions may wait or run at once. Beyond that, incidents are escalated."""
    quiet_after: Annotated[Millis, AboveZero]
    """An incident resolves by itself after this long with no sign of it."""
    page_after: Annotated[Millis, AboveZero]
    """A remedy that has not ended after this long pages a person."""
    wide_after: Annotated[int, Field(ge=2)]
    """This many targets that fail together are treated as one outage with a shared cause."""
    remind_after: Annotated[Millis, AboveZero]
    """An unanswered page is repeated after this long, and then twice as late each time."""


class Healing(ScriptHealing):
    max_retries: PositiveInt
    """How many attempts each rung gets, including the first."""
    backoff_ms: Millis
    """The wait before the second attempt."""
    backoff_multiplier: Annotated[float, Field(ge=1)]
    """Each further wait is this many times as long."""
    max_backoff_ms: Millis
    """The longest wait between attempts."""
    budget: Budget
    """How many remedies each target may get before a person is paged instead."""
    lease: Interval
    """A worker that has been silent for this long has lost the heal that it was running."""
    worker_wait: Interval
    """An action for which no worker is alive is escalated after this long."""
    concurrency: PositiveInt
    """How many heals each worker runs at once. Their processes start when first needed."""


class CircuitBreaker(Section):
    failure_threshold: PositiveInt
    """This many failures in a row open the breaker."""
    reset_timeout_ms: Millis
    """How long the breaker stays open before it allows trial calls."""
    half_open_max_calls: PositiveInt
    """How many trial calls it then allows."""


class Group(Section):
    max_at_once: PositiveInt = 1
    """How many of the group's targets may be healed at the same time."""


class Mongo(Section):
    uri: str
    """The connection string."""
    database: str | None = None
    """The database to use if the URI names none. The default is `lazarus`."""


class Redis(Section):
    url: str | None = None
    """The whole address, in place of `host`, `port`, `db` and `password`. It may list Sentinels as
    Celery writes them, without TLS; the first one's login and database are then those of Redis."""
    host: str = "localhost"
    """The server's host."""
    port: Port = 6379
    """The server's port."""
    db: NonNegativeInt = 0
    """The database number, which no other Celery application may use."""
    password: str | None = None
    """The server's password."""
    master_name: str = "mymaster"
    """The name under which the Sentinels monitor the primary."""
    sentinel_password: str | None = None
    """The password of the Sentinels themselves, if they ask for one."""
    replicas: NonNegativeInt | None = None
    """How many replicas must have a report before it is acknowledged. The default is 1 with
    Sentinel, and otherwise 0."""

    def address(self) -> str:
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        return self.url or f"redis://{login}{self.host}:{self.port}/{self.db}"


class Storage(Section):
    mongodb: Mongo | None = None
    """The MongoDB that holds incidents and history. `LAZARUS_MONGO_URL` overrides it."""
    redis: Redis | None = None
    """The Redis that holds the queues. `LAZARUS_REDIS_URL` overrides it."""


class Retention(Section):
    incidents: Interval
    """How long an incident is kept after it was resolved."""
    history: Interval
    """How long attempts, the audit trail and the records of script runs are kept."""
    dead_letters: Interval
    """How long a message that could not be used is kept."""


def _token(token: str) -> str:
    # Only the server needs the variable. Left as written, anyone could guess the token.
    if re.search(r"\$\{\w+\}", token):
        return ""
    if len(token) < 16:
        raise ValueError("should have at least 16 characters; try `openssl rand -hex 24`")
    return token


class Host(Section):
    token: Annotated[str, AfterValidator(_token)]
    """The host's `LAZARUS_HOST_TOKEN`, of at least 16 characters. Only the server reads it."""


class Operator(Section):
    token: Annotated[str, AfterValidator(_token)]
    """The operator's bearer token, of at least 16 characters. An unset variable matches nothing."""
    read_only: bool = False
    """The operator may look, but not change anything."""

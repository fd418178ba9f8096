"""The vocabulary. Member order is public: bridges send these enums as integers."""

import re
from difflib import get_close_matches
from enum import StrEnum
from functools import cache
from typing import Any, Self
from weakref import WeakValueDictionary

MAX_TYPE_NAME = 64
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z][a-z])")
_SYNONYMS = {
    "warning": "warn",
    "fatal": "critical",
    "crit": "critical",
    "panic": "critical",
    "alert": "critical",
    "emerg": "critical",
    "emergency": "critical",
    "err": "error",
    "severe": "error",
    "information": "info",
    "notice": "info",
    "trace": "debug",
    "verbose": "debug",
}


def squash(name: str) -> str:
    """`stack_trace`, `stackTrace` and `Stack-Trace` are one name."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


class Word(StrEnum):
    """Read in any letter case, with or without separators."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, str):
            return None
        name, members = squash(value), _spellings(cls)
        found = members.get(name) or members.get(_SYNONYMS.get(name, ""))
        return None if found is None else cls(found)

    @classmethod
    def read(cls, value: object) -> Self:
        """By name or by position; the ValueError says what would have been right."""
        members = list(cls) if type(value) is int else []
        if isinstance(value, int) and 0 <= value < len(members):
            return members[value]
        try:
            return cls(value)  # type: ignore[arg-type]
        except ValueError:
            spellings = _spellings(cls)
            near = get_close_matches(squash(str(value)[:80]), spellings, n=1, cutoff=0.75)
            hint = f"did you mean {spellings[near[0]]}?" if near else f"use one of {', '.join(cls)}"
            raise ValueError(f"{str(value)[:80]!r} is not known; {hint}") from None

    @property
    def rank(self) -> int:
        ranks = _ranks(type(self))
        return ranks.get(self, len(ranks))


@cache
def _spellings(words: type[Word]) -> dict[str, str]:
    return {squash(member.value): member.value for member in words}


@cache
def _ranks(words: type[Word]) -> dict[str, int]:
    return {member: rank for rank, member in enumerate(words)}


class ErrorType(Word):
    """Open: a name that is not shipped gives a value that behaves like a member.

    Iterating gives the shipped types only; `Settings.types` adds those that the user declared.
    """

    CDP_DISCONNECT = "cdp_disconnect"
    SESSION_EXPIRED = "session_expired"
    CHROME_CRASH = "chrome_crash"
    MONGO_UNREACHABLE = "mongo_unreachable"
    AGENT_CRASH = "agent_crash"
    DECISION_BUG = "decision_bug"
    MODEL_TIMEOUT = "model_timeout"
    MODEL_CONTEXT_LENGTH = "model_context_length"
    TASK_FAILURE = "task_failure"
    CONFIG_ERROR = "config_error"
    PERMISSION_DENIED = "permission_denied"
    MEMORY_EXHAUSTED = "memory_exhausted"
    DISK_FULL = "disk_full"
    NETWORK_PARTITION = "network_partition"
    IMPOSSIBLE_STATE = "impossible_state"
    CONTRADICTION = "contradiction"
    CASCADE_FAILURE = "cascade_failure"
    UNKNOWN = "unknown"
    SERVICE_DOWN = "service_down"
    MODEL_RATE_LIMIT = "model_rate_limit"
    MISSING_DEPENDENCY = "missing_dependency"
    MISSING_FILE = "missing_file"
    INVALID_INPUT = "invalid_input"
    DATA_CORRUPTION = "data_corruption"
    DATA_LOSS = "data_loss"
    TOOL_TIMEOUT = "tool_timeout"
    ROUTING_FAILURE = "routing_failure"
    SCRIPT_FAILURE = "script_failure"
    JOB_MISSED = "job_missed"
    POOL_EXHAUSTED = "pool_exhausted"
    RESOURCE_EXHAUSTED = "resource_exhausted"
    SERVICE_HUNG = "service_hung"
    BAD_STATE = "bad_state"
    CONNECTIONS_FULL = "connections_full"
    PORT_IN_USE = "port_in_use"
    STALE_LOCK = "stale_lock"
    CERTIFICATE_EXPIRED = "certificate_expired"
    BAD_RELEASE = "bad_release"
    QUEUE_STALLED = "queue_stalled"
    MODEL_UNAVAILABLE = "model_unavailable"

    @classmethod
    def shipped(cls, name: str) -> "ErrorType | None":
        value = _spellings(cls).get(squash(name))
        return cls(value) if value else None

    @classmethod
    def _missing_(cls, value: object) -> "ErrorType | None":
        if not isinstance(value, str):
            return None
        words = _WORD_BREAK.sub("_", value.strip()[: 4 * MAX_TYPE_NAME]).lower()
        name = re.sub(r"\W", "", words).strip("_")[:MAX_TYPE_NAME].rstrip("_")
        if not any(map(str.isalpha, name)):
            return None
        if found := cls.shipped(name):
            return found
        made = str.__new__(cls, name)
        made._name_, made._value_ = name.upper(), name
        return _UNLISTED.setdefault(name, made)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return ErrorType, (self.value,)


# Weak, so that senders cannot fill the memory with names, while `is` holds for those in use.
_UNLISTED: WeakValueDictionary[str, ErrorType] = WeakValueDictionary()


class Severity(Word):
    DEBUG = "DEBUG"
    INFO = "INFO"
    WARN = "WARN"
    ERROR = "ERROR"
    CRITICAL = "CRITICAL"


class Source(Word):
    P4NTH30N = "P4NTH30N"
    PLUGIN = "PLUGIN"
    EXTERNAL = "EXTERNAL"


class Safety(Word):
    AUTO = "AUTO"
    GUARDED = "GUARDED"
    MANUAL = "MANUAL"
    EMERGENCY = "EMERGENCY"


class Priority(Word):
    CRITICAL = "CRITICAL"
    HIGH = "HIGH"
    MEDIUM = "MEDIUM"
    LOW = "LOW"


class ActionType(Word):
    MODEL_FALLBACK = "MODEL_FALLBACK"
    AGENT_RESTART = "AGENT_RESTART"
    CONFIG_REPAIR = "CONFIG_REPAIR"
    TASK_RETRY = "TASK_RETRY"
    COMPACT_SESSION = "COMPACT_SESSION"
    CDP_RECONNECT = "CDP_RECONNECT"
    CHROME_RESPAWN = "CHROME_RESPAWN"
    SESSION_RESTORE = "SESSION_RESTORE"
    MONGO_RECONNECT = "MONGO_RECONNECT"
    AGENT_RELOAD = "AGENT_RELOAD"
    REPORT_TO_FORGEWRIGHT = "REPORT_TO_FORGEWRIGHT"
    DECISION_ROLLBACK = "DECISION_ROLLBACK"
    PATCH_DECISION = "PATCH_DECISION"
    RESTART_SERVICE = "RESTART_SERVICE"
    CLEAR_CACHE = "CLEAR_CACHE"
    ESCALATE = "ESCALATE"
    HALT = "HALT"
    REPAIR_SCRIPT = "REPAIR_SCRIPT"
    RUN_COMMAND = "RUN_COMMAND"
    CALL_HTTP = "CALL_HTTP"
    ROLLBACK = "ROLLBACK"
    TRIM_LOGS = "TRIM_LOGS"
    RENEW_CERTIFICATE = "RENEW_CERTIFICATE"
    END_IDLE_TRANSACTIONS = "END_IDLE_TRANSACTIONS"
    ROLL_BACK_RELEASE = "ROLL_BACK_RELEASE"


class IncidentStatus(Word):
    NEW = "NEW"
    ACK = "ACK"
    HEALING = "HEALING"
    RESOLVED = "RESOLVED"
    ESCALATED = "ESCALATED"


class ActionStatus(Word):
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    REJECTED = "REJECTED"
    WITHDRAWN = "WITHDRAWN"
    OBSERVED = "OBSERVED"


class Outcome(Word):
    VERIFIED = "verified"
    FAILED = "failed"
    UNVERIFIED = "unverified"
    NOT_NEEDED = "not_needed"
    # The worker died while applying, and the probe could not vouch for the result.
    UNKNOWN = "unknown"


class SignalType(Word):
    HEARTBEAT = "HEARTBEAT"
    AGENT_SUCCESS = "AGENT_SUCCESS"
    RECOVERED = "RECOVERED"


class NoticeKind(Word):
    EMERGENCY = "emergency"
    APPROVAL_REQUIRED = "approval_required"
    ESCALATED = "escalated"
    GUARDED = "guarded"
    ALL_CLEAR = "all_clear"
    HEALED = "healed"
    DEMOTED = "demoted"
    DIGEST = "digest"
    SYSTEM = "system"
    HEALING_COMPLETE = "healing_complete"


PAGES = frozenset({NoticeKind.EMERGENCY, NoticeKind.APPROVAL_REQUIRED, NoticeKind.ESCALATED})

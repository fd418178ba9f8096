"""Databases: bring one back, free its connection slots, and have the application reconnect."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from lazarus_tasks.healers import postgres
from lazarus_tasks.healers.asking import Asking, with_answer
from lazarus_tasks.healers.base import Applied, Ask, Declined, Fault, HealError, Job, Reading
from lazarus_tasks.healers.evidence import Collection
from lazarus_tasks.healers.upkeep import Upkeep
from lazarus_tasks.model.base import spell
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Interval, mistake
from lazarus_tasks.settings.policy import Step


def _database_address(url: str) -> str:
    if url.startswith(postgres.SCHEMES):
        postgres.check_url(url)
    elif not url.startswith(("mongodb://", "mongodb+srv://")):
        raise ValueError("must start with mongodb:// or postgresql://; otherwise declare a probe")
    return url


class Database(Upkeep, Asking):
    url: Annotated[str, AfterValidator(_database_address)] | None = None
    """The address of a MongoDB or PostgreSQL server, to which Lazarus connects as its probe. For
    other databases, give a `probe`."""
    ping_timeout: Interval = timedelta(seconds=2)
    """How long the server may take to answer."""
    end_idle_transactions_after: Interval | None = None
    """When PostgreSQL's connections are full, sessions that have been idle inside a transaction for
    this long may be ended."""

    @model_validator(mode="after")
    def _can_be_observed(self) -> Self:
        if not self.can_probe():
            raise mistake("a database needs a url or a probe")
        if self.end_idle_transactions_after and not self._postgres:
            raise mistake("needs a `url` that starts postgresql://", "endIdleTransactionsAfter")
        return self

    @property
    def _postgres(self) -> str | None:
        return self.url if self.url and self.url.startswith(postgres.SCHEMES) else None

    def addresses(self) -> list[tuple[str, int]]:
        if self._postgres:
            return postgres.addresses(self._postgres) + super().addresses()
        servers = (urlsplit(f"//{each}") for each in _hosts(self.url or "").split(","))
        with suppress(ValueError):
            found = [(each.hostname, each.port or 27017) for each in servers if each.hostname]
            return found + super().addresses()
        return super().addresses()

    def can_probe(self) -> bool:
        return bool(self.url) or super().can_probe()

    def outage_type(self) -> ErrorType:
        is_mongo = self.url and not self._postgres
        return ErrorType.MONGO_UNREACHABLE if is_mongo else ErrorType.SERVICE_DOWN

    def actions(self) -> frozenset[str]:
        if self.end_idle_transactions_after:
            return super().actions() | {ActionType.END_IDLE_TRANSACTIONS}
        return super().actions() | (set() if self._postgres else {ActionType.MONGO_RECONNECT})

    def describe(self, step: Step) -> str:
        if self.end_idle_transactions_after and step.action == ActionType.END_IDLE_TRANSACTIONS:
            idle = f"idle in a transaction for {spell(self.end_idle_transactions_after)}"
            return f"end each session of {_hosts(self.url or '') or 'the server'} that is {idle}"
        if step.action != ActionType.MONGO_RECONNECT:
            return super().describe(step)
        parts = [f"if it is down, {super().describe(step)}"] if self.can_restart else []
        parts += [f"wait for {_hosts(self.url) if self.url else 'the database'} to answer"]
        parts += ["ask the application to reconnect"] if self.directives else []
        return "; ".join(parts)

    def own_health(self, state_dir: Path) -> Reading | None:
        if not self.url:
            return super().own_health(state_dir)
        reading = (postgres.ping if self._postgres else _ping)(self.url, self.ping_timeout)
        return (reading.fault is Fault.GONE and super().own_health(state_dir)) or reading

    def against_limits(self, job: Job) -> Reading | None:
        if self._postgres and job.event.type is ErrorType.CONNECTIONS_FULL:
            return postgres.slots(self._postgres, self.ping_timeout, None)
        return super().against_limits(job)

    def collect(self, job: Job, collection: Collection) -> None:
        if url := self._postgres:
            collection.add("sessions", partial(postgres.sessions, url, self.ping_timeout))
        super().collect(job, collection)

    def check(self, job: Job) -> Reading:
        if self._postgres and job.action == ActionType.END_IDLE_TRANSACTIONS:
            after = self.end_idle_transactions_after
            return postgres.slots(self._postgres, self.ping_timeout, after)
        reading = super().check(job)
        if reading.fault is Fault.GONE and self._asks(job):
            return Reading.cannot_tell(f"{reading.evidence}, but the application may not know")
        return reading

    def apply(self, job: Job) -> Applied | Ask:
        after = self.end_idle_transactions_after
        if self._postgres and after and job.action == ActionType.END_IDLE_TRANSACTIONS:
            return Applied(postgres.end_idle(self._postgres, self.ping_timeout, after))
        if job.action != ActionType.MONGO_RECONNECT:
            return super().apply(job)
        done = Applied("waited for the database to answer")
        reading = self.health_for(job)
        if reading.fault is Fault.CANNOT_TELL:
            raise Declined(reading.evidence)
        if reading.fault is Fault.PRESENT and self.can_restart:
            done = self.restart_now(job)
        if not self.directives:
            return done
        ready = self.prove(partial(super().verify, job))
        if ready.fault is Fault.PRESENT:
            raise HealError(f"there is nothing to reconnect to: {ready.evidence}")
        return self.ask(job, ActionType.MONGO_RECONNECT, {})

    def verify(self, job: Job) -> Reading:
        if self._postgres and job.action == ActionType.END_IDLE_TRANSACTIONS:
            return postgres.slots(self._postgres, self.ping_timeout, None)
        return with_answer(job, super().verify(job))

    def _asks(self, job: Job) -> bool:
        return self.directives and job.action == ActionType.MONGO_RECONNECT


def _hosts(url: str) -> str:
    """Without the password and the options."""
    return url.partition("://")[2].rpartition("@")[2].partition("/")[0].partition("?")[0]


def _ping(url: str, within: timedelta) -> Reading:
    import pymongo
    from pymongo import errors

    where = f"MongoDB at {_hosts(url)}"
    millis = max(int(within.total_seconds() * 1000), 1)
    try:
        # A new client each time, since a pooled connection can outlive the server's listener.
        client: pymongo.MongoClient[Any] = pymongo.MongoClient(
            url, timeoutMS=millis, serverSelectionTimeoutMS=millis, connectTimeoutMS=millis
        )
        with client:
            client.admin.command("ping")
    except (errors.ConnectionFailure, errors.ExecutionTimeout) as error:
        reason = str(error).partition(" (configured timeouts")[0].partition(", Timeout:")[0]
        return Reading.present(f"{where} does not answer: {reason}")
    except (errors.PyMongoError, ValueError, OSError) as error:
        # Restarting a server does not mend a wrong password or address.
        reason = str(error).partition(", full error")[0]
        return Reading.cannot_tell(f"{where} cannot be asked; check the target's url: {reason}")
    return Reading.gone(f"{where} answers a ping")

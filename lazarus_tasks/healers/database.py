"""Databases: bring MongoDB back, and have the application reconnect."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from lazarus_tasks.healers.asking import Asking, with_answer
from lazarus_tasks.healers.base import Applied, Ask, Fault, HealError, Job, Reading
from lazarus_tasks.healers.restartable import Restartable
from lazarus_tasks.model.enums import ActionType, ErrorType
from lazarus_tasks.settings.base import Interval, mistake
from lazarus_tasks.settings.policy import Step


def _mongo_address(url: str) -> str:
    if not url.startswith(("mongodb://", "mongodb+srv://")):
        raise ValueError("must start with mongodb://; for another database, declare a probe")
    return url


class Database(Restartable, Asking):
    url: Annotated[str, AfterValidator(_mongo_address)] | None = None
    ping_timeout: Interval = timedelta(seconds=2)

    @model_validator(mode="after")
    def _can_be_observed(self) -> Self:
        if not self.can_probe():
            raise mistake("a database needs a url (MongoDB) or a probe")
        return self

    def can_probe(self) -> bool:
        return bool(self.url) or super().can_probe()

    def outage_type(self) -> ErrorType:
        return ErrorType.MONGO_UNREACHABLE if self.url else ErrorType.SERVICE_DOWN

    def actions(self) -> frozenset[str]:
        return super().actions() | {ActionType.MONGO_RECONNECT}

    def describe(self, step: Step) -> str:
        if step.action != ActionType.MONGO_RECONNECT:
            return super().describe(step)
        parts = [f"if it is down, {super().describe(step)}"] if self.can_restart else []
        parts += [f"wait for {_hosts(self.url) if self.url else 'the database'} to answer"]
        parts += ["ask the application to reconnect"] if self.directives else []
        return "; ".join(parts)

    def own_health(self, state_dir: Path) -> Reading | None:
        if not self.url:
            return super().own_health(state_dir)
        reading = _ping(self.url, self.ping_timeout)
        return (reading.fault is Fault.GONE and super().own_health(state_dir)) or reading

    def check(self, job: Job) -> Reading:
        reading = super().check(job)
        if reading.fault is Fault.GONE and self._asks(job):
            return Reading.cannot_tell(f"{reading.evidence}, but the application may not know")
        return reading

    def apply(self, job: Job) -> Applied | Ask:
        if job.action != ActionType.MONGO_RECONNECT:
            return super().apply(job)
        done = Applied("waited for the database to answer")
        reading = self.health_for(job)
        if reading.fault is Fault.CANNOT_TELL:
            raise HealError(reading.evidence, final=True)
        if reading.fault is Fault.PRESENT and self.can_restart:
            done = self.restart_now(job)
        if not self.directives:
            return done
        ready = self.prove(partial(super().verify, job))
        if ready.fault is Fault.PRESENT:
            raise HealError(f"there is nothing to reconnect to: {ready.evidence}")
        return self.ask(job, ActionType.MONGO_RECONNECT, {})

    def verify(self, job: Job) -> Reading:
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

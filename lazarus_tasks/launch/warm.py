"""Do once, before forking, what every process would otherwise do for itself."""

from importlib import import_module

from pydantic import BaseModel

from lazarus_tasks.healers import probes
from lazarus_tasks.model.base import Record
from lazarus_tasks.recognition.fingerprint import template
from lazarus_tasks.recognition.redaction import redact
from lazarus_tasks.settings.pipeline import Redis
from lazarus_tasks.settings.policy import Step

_LOADED_LATER = (
    "celery.apps.worker",
    "celery.app.amqp",
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "lazarus_tasks.tasks.pool",
    "celery.concurrency.solo",
    "celery.events.dispatcher",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.strategy",
    "lazarus_tasks.tasks.consumer",
    "pymongo.synchronous.auth",
    # Each child of Celery's pool parses a line of C with it.
    "cffi.cparser",
)


def warm_up() -> None:
    for module in _LOADED_LATER:
        import_module(module)
    models: list[type[BaseModel]] = [*Record.__subclasses__(), Step, Redis]
    for model in models:
        model.model_rebuild()
    probes.http_client()
    template(redact("compiles their patterns"))

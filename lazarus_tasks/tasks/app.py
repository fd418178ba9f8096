"""The Celery app."""

import signal
import socket
import threading
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from celery import Celery, signals
from celery.backends.base import DisabledBackend
from celery.exceptions import SecurityWarning
from kombu import Queue

from lazarus_tasks.client._primary import plain_url
from lazarus_tasks.settings.addresses import addresses
from lazarus_tasks.store.sentinel import primary_of
from lazarus_tasks.tasks import flow, queues, relay
from lazarus_tasks.tasks.node import Node
from lazarus_tasks.tasks.remote_control import allow_only_looking

SWEEP_EVERY = 1.0
_RELAY_ENDS = 12
_Celery: Any = Celery


class _App(_Celery):  # type: ignore[misc]
    @cached_property
    def backend(self) -> Any:
        """No task has a result. Celery's own searches every package for one, in each thread."""
        return DisabledBackend(app=self)


def make_app(node: Node, roles: Sequence[str] = ()) -> Celery:
    """With roles, it is set up to be their worker."""
    settings = node.live.get()
    broker = addresses(settings, node.home)[0]
    # kombu's own way with a list of addresses would swap our transport for its own.
    if primary := primary_of(broker, settings.storage.redis):
        broker = plain_url(broker)
    app = _App("lazarus", set_as_current=True, fixups=[])
    app.node, app.roles = node, list(roles)
    app.conf.update(
        broker_url=broker,
        # Set too, so that a CELERY_BROKER_URL meant for another app cannot redirect this one.
        broker_read_url=broker,
        broker_write_url=broker,
        # kombu alone would not encrypt, or not verify. The address's own `ssl_` options still win.
        broker_use_ssl=broker.startswith("rediss:") and {"ssl_cert_reqs": "required"},
        broker_transport="lazarus_tasks.tasks.transport:Transport",
        broker_transport_options={
            "primary": primary,
            "largest_body": settings.ingestion.max_request_size,
            "queue_order_strategy": "priority",
            "visibility_timeout": 60,
            "unacked_restore_interval": 2,
            # Under kombu's own names, our short timeout would redeliver a neighbour's tasks.
            "unacked_key": "lazarus:unacked",
            "unacked_index_key": "lazarus:unacked-index",
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "socket_keepalive": True,
            # Also how soon a worker gives up on a connection that has gone silent.
            "health_check_interval": 3,
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        # A Redis whose disk is full refuses even to pop.
        broker_channel_error_retry=True,
        worker_enable_prefetch_count_reduction=False,
        control_exchange="lazarus-control",
        event_exchange="lazarus-events",
        event_queue_prefix="lazarus-events",
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue=queues.TIMERS,
        worker_consumer="lazarus_tasks.tasks.consumer:IntakeConsumer",
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
        worker_disable_rate_limits=True,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_proc_alive_timeout=30,
        beat_scheduler="lazarus_tasks.tasks.retry:Scheduler",
        beat_schedule={
            "sweep": {
                "task": "lazarus.sweep",
                "schedule": SWEEP_EVERY,
                "options": {"queue": queues.TIMERS, "priority": 0, "retry": False},
            }
        },
    )
    if roles:
        names = queues.queues_of(roles, node.host)
        slow = any(map(queues.is_slow, names))
        app.conf.update(
            task_queues=[Queue(name, routing_key=name) for name in names],
            task_default_queue=names[0],
            worker_pool="lazarus_tasks.tasks.pool:Pool" if slow else "solo",
            worker_concurrency=settings.healing.concurrency if slow else 1,
        )
        _prepare_worker(node, "+".join(roles))
    flow.register(app, node)
    made: Celery = app
    return made


def worker_name(roles: Sequence[str], pid: int) -> str:
    return f"{'+'.join(roles)}-{pid}@{socket.gethostname()}"


def _prepare_worker(node: Node, part: str) -> None:
    def on_new_process(**_: Any) -> None:
        # An ignored signal stays ignored in the services that a remedy starts.
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(number) is signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        threading.Thread(target=node.services.warm_up, daemon=True).start()

    # Restarting services often takes root, and no message can make a worker run its own code.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    allow_only_looking()
    signals.setup_logging.connect(lambda **_: node.become(part), weak=False)
    signals.worker_process_init.connect(on_new_process, weak=False)
    signals.worker_process_shutdown.connect(lambda **_: relay.finish(_RELAY_ENDS), weak=False)

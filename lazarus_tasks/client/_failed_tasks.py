"""Keep each failed Celery task in the application's own Redis, ready to be queued again.

Lazarus moves a kept message within that Redis, and never reads it. healers/celery/failed.py is the
other side of these keys:

    lazarus-failed:QUEUE/TASK       sorted set of task ids, by the time of the failure
    lazarus-failed:QUEUE/TASK/ID    hash with the `message` and, after its second run, the `state`
"""

import threading
from typing import Any

from ._client import _never_raising

_HEADER = "lazarus_kept_as"
_SECONDS_KEPT = 86_400
_packing = threading.Lock()

_KEEP = """
local now = redis.call('TIME')
redis.call('HSET', KEYS[2], 'message', ARGV[2])
redis.call('ZADD', KEYS[1], now[1] + now[2] / 1e6, ARGV[1])
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, ARGV[3]) end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now[1] - ARGV[3])
for _, oldest in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1 - ARGV[4])) do
  redis.call('ZREM', KEYS[1], oldest)
  redis.call('DEL', KEYS[1] .. '/' .. oldest)
end
"""
_NOTE = (
    "if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], 'state', ARGV[1]) end"
)


def keep_failed_tasks(app: Any, most: int = 10_000) -> None:
    """Keep tasks that fail for good, for a day, and at most `most` of each name."""
    from celery import signals

    def keep(sender: Any, task_id: str, **_: Any) -> None:
        request = sender.request
        # A chord has already counted the failure, and would count the task twice.
        if request.called_directly or request.is_eager or request.chord:
            return
        with _never_raising():
            if _kept_as(request) is None:
                queue = _queue_of(app, request.delivery_info)
                prefix = app.conf.broker_transport_options.get("global_keyprefix", "")
                index = f"{prefix}lazarus-failed:{queue}/{sender.name}"
                key = f"{index}/{task_id}"
                message = _pack(app, sender, queue, key)
                _run(app, _KEEP, [index, key], task_id, message, _SECONDS_KEPT, most)

    def note(sender: Any, state: str | None = None, **_: Any) -> None:
        with _never_raising():
            if state and (key := _kept_as(sender.request)):
                _run(app, _NOTE, [key], state)

    name = f"lazarus-keep-{id(app)}"
    signals.task_failure.connect(keep, weak=False, dispatch_uid=name)
    signals.task_postrun.connect(note, weak=False, dispatch_uid=name)


def _kept_as(request: Any) -> str | None:
    """Set on a task's second run. Tasks that it starts may inherit the header, but not the id."""
    key = (request.headers or {}).get(_HEADER)
    return key if isinstance(key, str) and key.endswith(f"/{request.id}") else None


def _queue_of(app: Any, route: dict[str, Any]) -> str:
    bound = (
        name
        for name, queue in app.amqp.queues.items()
        if (queue.exchange.name, queue.routing_key) == (route["exchange"], route["routing_key"])
    )
    return str(next(bound, route["routing_key"]))


def _pack(app: Any, task: Any, queue: str, key: str) -> str:
    """The message that Celery would put on the queue, caught on a transport that goes nowhere."""
    from kombu import Connection, Queue
    from kombu.utils.json import dumps

    signature = task.signature_from_request()
    options = {"headers": {**(task.request.headers or {}), _HEADER: key}, "queue": Queue(queue)}
    for route in ("exchange", "routing_key"):
        signature.options.pop(route, None)
    with _packing, Connection("memory://") as nowhere:
        signature.apply_async(connection=nowhere, **options)
        caught: Any = Queue(queue)(nowhere.default_channel).get(no_ack=True)
        return str(dumps(caught.serializable()))


def _run(app: Any, script: str, keys: list[str], *arguments: object) -> None:
    with app.connection_for_write() as connection:
        if connection.transport.driver_type != "redis":
            raise ValueError("keep_failed_tasks needs Redis as the broker")
        import redis

        client = redis.Redis(connection_pool=connection.default_channel.pool)
        client.register_script(script)(keys, [str(argument) for argument in arguments])

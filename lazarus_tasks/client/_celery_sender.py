"""A Celery app for reporting through Redis Sentinel."""

from typing import Any


def sentinel_sender(
    url: str, master_name: str, sentinel_password: str | None = None, replicas: int = 1
) -> Any:
    """Its `send_task` returns only once a replica has the report, so no fail-over can lose it.

    `url` lists the Sentinels as Celery does. It needs the package `celery[redis]`.
    """
    from celery import Celery

    from ._primary import Primary, plain_url
    from ._sentinel import ConfirmingTransport

    if not url.startswith("sentinel://"):
        raise ValueError("url must list the Sentinels, as in sentinel://one:26379;sentinel://two")
    app = Celery(set_as_current=False)
    app.conf.update(
        # kombu's own way with a list of addresses would swap the transport for its own.
        broker_write_url=plain_url(url),
        broker_transport=f"{ConfirmingTransport.__module__}:{ConfirmingTransport.__name__}",
        broker_transport_options={
            "primary": Primary.at(url, master_name, sentinel_password),
            "replicas": replicas,
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
        },
    )
    return app

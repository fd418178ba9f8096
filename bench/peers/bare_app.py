"""The least that Celery can do: a task that does nothing, and a chain of five."""

import os
import socket
from typing import Any

from celery import Celery

app = Celery("bare", broker=os.environ.get("BARE_BROKER"))
app.conf.update(task_acks_late=True, task_ignore_result=True)


@app.task(name="nothing")
def nothing(event: dict[str, Any]) -> None:
    pass


@app.task(name="link")
def link(event: dict[str, Any], left: int) -> None:
    if left > 1:
        link.delay(event, left - 1)
        return
    with socket.create_connection(("127.0.0.1", int(os.environ["BARE_RECEIVER"]))) as connection:
        connection.sendall(f"GET /act/{event['component']} HTTP/1.0\r\n\r\n".encode())

"""One Celery entry per role, each with its queues and its pool already chosen."""

import os

from celery import Celery

from lazarus_tasks.tasks.app import make_app
from lazarus_tasks.tasks.node import Node


def worker_app(role: str) -> Celery:
    return make_app(Node.find(host=os.environ.get("LAZARUS_HOST") or None), [role])

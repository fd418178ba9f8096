"""celery -A workers.agent worker"""

from workers import worker_app

app = worker_app("agent")

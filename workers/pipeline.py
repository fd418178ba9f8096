"""celery -A workers.pipeline worker"""

from workers import worker_app

app = worker_app("pipeline")

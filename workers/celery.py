"""celery -A workers.celery worker"""

from workers import worker_app

app = worker_app("celery")

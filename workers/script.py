"""celery -A workers.script worker"""

from workers import worker_app

app = worker_app("script")

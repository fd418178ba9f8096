"""celery -A workers.notify worker"""

from workers import worker_app

app = worker_app("notify")

"""celery -A workers.intake worker"""

from workers import worker_app

app = worker_app("intake")

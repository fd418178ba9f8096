"""celery -A workers.service worker"""

from workers import worker_app

app = worker_app("service")

"""celery -A workers.database worker"""

from workers import worker_app

app = worker_app("database")

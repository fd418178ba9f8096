"""celery -A workers.file worker"""

from workers import worker_app

app = worker_app("file")

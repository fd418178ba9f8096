"""celery -A workers.heal worker"""

from workers import worker_app

app = worker_app("heal")

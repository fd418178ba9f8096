"""celery -A workers.decision worker"""

from workers import worker_app

app = worker_app("decision")

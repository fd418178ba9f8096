"""celery -A workers.browser worker"""

from workers import worker_app

app = worker_app("browser")

"""The Celery app and its thin tasks: the only code that publishes."""

"""Lazarus: a self-healing pipeline on Celery, Redis and MongoDB."""

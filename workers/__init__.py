"""One Celery entry per role: celery -A workers.<role> worker."""

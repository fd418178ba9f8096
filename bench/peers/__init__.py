"""Lazarus beside Alertmanager, Alerta, Monit and bare Celery, in one run."""

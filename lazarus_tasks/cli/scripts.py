"""`lazarus run`, `heal` and `diagnose`."""

"""`lazarus tail`."""

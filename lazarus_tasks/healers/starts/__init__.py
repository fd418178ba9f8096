"""Starts that are slow, and starts that fail: why, and what can be cleared out of their way."""

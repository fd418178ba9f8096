"""Decisions, as pure functions that are handed the time."""

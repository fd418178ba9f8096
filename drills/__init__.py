"""Drills: the real thing, run and judged from outside."""

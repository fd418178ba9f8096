"""Broken scripts, and which rung of the ladder recovers each."""

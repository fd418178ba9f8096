"""Notification channels. They need no server."""

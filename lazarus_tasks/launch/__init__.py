"""Provisioning and supervising local processes."""

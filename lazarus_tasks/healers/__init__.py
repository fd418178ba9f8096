"""Healers, one module per kind of target. The names below are the interface for writing one."""

from lazarus_tasks.healers.base import (
    Applied,
    Ask,
    Declined,
    Fault,
    Healer,
    HealError,
    Job,
    Reading,
)

__all__ = ["Applied", "Ask", "Declined", "Fault", "HealError", "Healer", "Job", "Reading"]

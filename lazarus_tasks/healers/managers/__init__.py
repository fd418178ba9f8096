"""Service managers, one module each. They answer for the targets that run under them."""

from lazarus_tasks.healers.managers.base import Exit, Manager, ManagerError, Phase, State, Usage

__all__ = ["Exit", "Manager", "ManagerError", "Phase", "State", "Usage"]

"""Settings of script repair."""

from lazarus_tasks.settings.base import Section


class ScriptHealing(Section):
    """The keys of `healing` that concern scripts."""


class ScriptSettings(Section):
    """The top-level sections that concern scripts."""

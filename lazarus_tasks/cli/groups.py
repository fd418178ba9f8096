"""The commands in `lazarus --help`, grouped by purpose."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Get started": ("demo", "init", "validate", "check", "test"),
    "Run Lazarus": ("up", "serve", "worker", "scheduler", "host", "flower", "reload"),
    "Report errors": ("send", "tail"),
    "See what is happening": (
        "status",
        "console",
        "incidents",
        "why",
        "history",
        "report",
        "audit",
    ),
    "Decide on a remedy": ("approve", "reject", "modify", "delay", "rollback"),
    "Handle an incident": ("ack", "mute", "resolve", "retry"),
    "Stop and resume healing": (
        "pause",
        "hold",
        "resume",
        "silence",
        "silences",
        "unsilence",
        "reset",
    ),
    "Try a configuration on past errors": ("explain", "replay"),
    "Repair scripts": ("run", "heal", "diagnose"),
}
UNGROUPED = "Other commands"


class GroupedCommands(TyperGroup):
    """Typer groups commands only when it draws with Rich, which takes too long to import."""

    def by_purpose(self) -> dict[str, list[str]]:
        shown = [name for name, command in self.commands.items() if not command.hidden]
        groups = {title: [n for n in names if n in shown] for title, names in GROUPS.items()}
        groups[UNGROUPED] = [n for n in shown if not any(n in names for names in GROUPS.values())]
        return {title: names for title, names in groups.items() if names}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in self.by_purpose().items():
            rows = [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names]
            with formatter.section(title):
                formatter.write_dl(rows)
